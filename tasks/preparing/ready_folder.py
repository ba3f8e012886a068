"""A task folder, made ready. Its answers are files, and its own scorer judges them."""

import asyncio
import os
import shutil
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.folder_secrets import folder_secrets
from teamrace.tasks.preparing.grants import grants_of, with_environment
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.online_sandbox import set_up_copy
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import Tell, built_folder, tree_bytes
from teamrace.tasks.preparing.wishes import named_tools, own_setup
from teamrace.verifiers.answer_verifier import INPUT, AnswerVerifier
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.scorers import CommandScorer, FunctionScorer
from teamrace.verifiers.verifier import Cases, Verifier

_EMPTY_FOLDER = bytes(1024)  # A tar archive's end.


class ReadyFolder(ReadyTask):
    STARTING_POINT = "starter"
    GRACE_SECONDS = 10

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        await asyncio.to_thread(self._copy_to, folder)

    def _copy_to(self, folder: Path) -> None:
        if not self.task.adapter:
            for source in self._starting_folders:
                shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copy)
            return
        name = str(self.task.manifest.file_name)
        shutil.copyfile(self.folder / name, folder / name)
        for module in self.task.companions:
            copy = self.folder / module.relative_to(self.task.folder)  # It has no secrets.
            if copy.is_dir():
                shutil.copytree(copy, folder / module.name)
            elif copy.exists():
                shutil.copy(copy, folder / module.name)

    def _verifier(self, sandbox: Sandbox, baseline: Baseline, *, timed: bool) -> Verifier:
        task, manifest = self.task, self.task.manifest
        file, params = task.adapter or (self.folder / "score.py", task.params)
        limits = self._limits_for_timing(baseline)
        common = (self.folder, params, limits, sandbox, manifest.less_protected, timed)
        reader = ScoreReader(manifest.metric, baseline.reading, is_trusted=True)
        prints_json = bool(manifest.run_command) and (not manifest.score or bool(task.schema))
        module = manifest.module or manifest.file_name
        return AnswerVerifier(
            scorer=CommandScorer(*common, manifest.score, reader)
            if manifest.score
            else FunctionScorer(*common, file),
            file=manifest.file_name,
            max_bytes=manifest.max_answer_bytes,
            run=manifest.run_command,
            is_json=manifest.answer == "json" or prints_json,
            schema=task.schema,
            module=module if manifest.answer == "function" else None,
            usual_cases=self._usual_cases,
        )

    @property
    def copy_bytes(self) -> int:
        return sum(map(tree_bytes, self._starting_folders))

    @property
    def secrets(self) -> list[str]:
        return [os.path.relpath(path, self.task.folder) for path in folder_secrets(self.task)]

    @property
    def empty_answers(self) -> dict[str, bytes]:
        manifest = self.task.manifest
        answers = {"An empty answer": b"" if manifest.file_name else _EMPTY_FOLDER}
        for text in ("{}", "[]"):
            if manifest.answer == "json":
                answers[f"The answer {text}"] = text.encode()
            elif manifest.answer == "program" and not manifest.run:
                answers[f"A program that prints {text}"] = f"print({text})".encode()
        return answers

    @property
    def _starting_folders(self) -> list[Path]:
        return [*filter(Path.is_dir, (self.folder / INPUT, self.folder / "starter"))]

    @property
    def _usual_cases(self) -> Cases | None:
        if self.task.manifest.graded_at_deadline:
            return "final"
        return "live" if self.task.manifest.unseen else None


def prepare_folder(task: Task, *, confined: bool, tell: Tell) -> ReadyFolder:
    tools = named_tools(task, confined=confined)
    grants = grants_of(task, tools, confined=confined, tell=tell)
    programs = [*grants.programs, grants.python.folder / "bin"]
    grants = with_environment(grants, grants.readable, [task.folder])
    _check_links(task)
    setup = own_setup(task)
    laid_out = task
    if setup:  # Only a set-up that the user typed may run outside the sandbox.
        typed_only = task.manifest.model_copy(update={"setup": task.typed.setup})
        laid_out = replace(task, manifest=typed_only)
    folder = built_folder(laid_out, programs, tell)
    ready = ReadyFolder(task, folder, grants, confined, tuple(tools.names))
    if setup:
        return replace(ready, folder=set_up_copy(task, folder, setup, grants, confined, tell))
    return ready


def _check_links(task: Task) -> None:
    for name in ("starter", INPUT):
        for path in (task.folder / name).rglob("*"):
            if not (path.is_dir() or path.is_file()):
                raise UserError(f"{path} is a broken link or a special file.", "Remove it.")
