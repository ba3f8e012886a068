"""A task with its packages installed and its set-up done, ready for agents and answers."""

import asyncio
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.consent import require_consent
from teamrace.tasks.preparing.folder_secrets import folder_secrets
from teamrace.tasks.preparing.grants import grants_of, with_environment
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.online_sandbox import set_up_copy
from teamrace.tasks.preparing.origin import Origin
from teamrace.tasks.preparing.task_copies import Tell, built_folder, take_snapshot, tree_bytes
from teamrace.tasks.preparing.wishes import own_setup, refuse_credentials
from teamrace.verifiers.answer_verifier import INPUT, AnswerVerifier
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patch_verifier import PatchVerifier
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.sandbox.isolation import TEMPORARY, namespaces_work
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.machine_pool import Pool
from teamrace.verifiers.sandbox.resources import cpus_for_timing
from teamrace.verifiers.sandbox.runner import Grants, Sandbox
from teamrace.verifiers.scorers import CommandScorer, FunctionScorer
from teamrace.verifiers.verifier import Cases, Verifier

SLOWEST, GRACE_SECONDS = 10, 2
"""A timing is cut at this many times the baseline's length, plus these seconds."""


@dataclass(frozen=True)
class ReadyTask:
    task: Task
    folder: Path
    """The task's own, or its copy in the cache."""
    grants: Grants
    confined: bool
    tools: tuple[str, ...] = ()
    """The user's own toolchains and caches that commands may read, in words."""

    @property
    def protected_files(self) -> list[str]:
        return Snapshot(self.folder).protected if self.task.repository else []

    @property
    def protected_names(self) -> list[str]:
        """The protected files for a reader, with a top folder's many files as one entry."""
        files = self.protected_files
        counts = Counter(file.partition("/")[0] for file in files)
        tops = ((file, file.partition("/")[0]) for file in files)
        names = (f"{counts[top]:,} in {top}/" if counts[top] > 3 else file for file, top in tops)
        return list(dict.fromkeys(names))

    @property
    def secrets(self) -> list[str]:
        """The names of the files that were left out of its copy."""
        if not self.task.repository:
            return [os.path.relpath(path, self.task.folder) for path in folder_secrets(self.task)]
        origin = Origin.of(Snapshot(self.folder))
        return origin.secrets if origin else []

    @property
    def packages(self) -> tuple[str, ...]:
        """Empty if `python` is that of the user's own environment."""
        own = any((path / "python").exists() for path in self.grants.programs)
        return () if own else self.grants.python.packages

    @property
    def copy_bytes(self) -> int:
        """The size of an agent's folder at the start."""
        parts = [Snapshot(self.folder).tree] if self.task.repository else self._starting_folders
        return sum(map(tree_bytes, parts))

    @property
    def _starting_folders(self) -> list[Path]:
        return [*filter(Path.is_dir, (self.folder / INPUT, self.folder / "starter"))]

    def furnish(self, folder: Path) -> None:
        """Fill an agent's new folder."""
        if self.task.repository:
            Snapshot(self.folder).copy_to(folder)
        elif self.task.adapter:
            name = str(self.task.manifest.file_name)
            shutil.copyfile(self.folder / name, folder / name)
            for module in self.task.companions:
                copy = self.folder / module.relative_to(self.task.folder)  # It has no secrets.
                if copy.is_dir():
                    shutil.copytree(copy, folder / module.name)
                elif copy.exists():
                    shutil.copy(copy, folder / module.name)
        else:
            for source in self._starting_folders:
                shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copy)

    @property
    def timing_cpus(self) -> list[int]:
        """The cores that a timing gets to itself. With none, all other work is held instead."""
        manifest = self.task.manifest
        return [] if manifest.gpu else cpus_for_timing(manifest.limits.cores)

    def sandbox(self, hidden: Iterable[Path] = (), pool: Pool | None = None) -> Sandbox:
        """Its commands draw on `pool`. By default it gets one of its own."""
        hidden = [self.task.folder, self.folder, runs_folder(), *hidden]
        pool = pool or Pool(timing_cpus=self.timing_cpus)
        return Sandbox(confined=self.confined, hidden=hidden, grants=self.grants, pool=pool)

    def verifier(
        self,
        sandbox: Sandbox | None = None,
        *,
        timed: bool = False,
        baseline: Baseline | None = None,
    ) -> Verifier:
        """With a `baseline`, printed scores are held against it, and a timing is cut if slow."""
        task, manifest = self.task, self.task.manifest
        sandbox, baseline = (sandbox or self.sandbox()).for_work("verdict"), baseline or Baseline()
        reader = ScoreReader(manifest.metric, baseline.reading, is_trusted=not task.repository)
        if choice := task.repository:
            return PatchVerifier(
                snapshot=Snapshot(self.folder),
                check=choice.check,
                command=str(choice.score or choice.time_command),
                holds_clock=bool(choice.time_command),
                timed=timed,
                max_bytes=manifest.max_answer_bytes,
                limits=manifest.limits,
                sandbox=sandbox,
                build=choice.build,
                reader=reader,
                timed_limits=self._limits_for_timing(baseline),
            )
        file, params = task.adapter or (self.folder / "score.py", task.params)
        limits = self._limits_for_timing(baseline)
        common = (self.folder, params, limits, sandbox, manifest.less_protected, timed)
        prints_json = bool(manifest.run_command) and (not manifest.score or bool(task.schema))
        command = manifest.score
        usual: Cases | None = (
            "final" if manifest.graded_at_deadline else "live" if manifest.unseen else None
        )
        return AnswerVerifier(
            scorer=CommandScorer(*common, command, reader)
            if command
            else FunctionScorer(*common, file),
            file=manifest.file_name,
            max_bytes=manifest.max_answer_bytes,
            run=manifest.run_command,
            is_json=manifest.answer == "json" or prints_json,
            schema=task.schema,
            module=(manifest.module or manifest.file_name)
            if manifest.answer == "function"
            else None,
            usual_cases=usual,
        )

    def _limits_for_timing(self, baseline: Baseline) -> Limits:
        """A score that only varies is no timing, and a better answer may take far longer."""
        limits = self.task.manifest.limits
        if not (self.task.manifest.timed and baseline.seconds):
            return limits
        grace = GRACE_SECONDS if self.task.repository else 5 * GRACE_SECONDS
        seconds = min(limits.seconds, round(SLOWEST * baseline.seconds + grace, 1))
        return limits.model_copy(update={"seconds": seconds})


def make_ready(
    task: Task, *, confined: bool = True, tell: Tell = lambda text: None, copy: Path | None = None
) -> ReadyTask:
    """Install and set up, which is slow once. `copy` is a repository's snapshot to use again.

    Every use of a task comes through here, so this is where one that was not allowed is refused.
    """
    require_consent(task, confined=confined)
    grants, tools = grants_of(task, confined=confined, tell=tell)
    programs = [*grants.programs, grants.python.folder / "bin"]

    def ready_in(folder: Path) -> ReadyTask:
        whole = with_environment(grants, task, folder)
        refuse_credentials(task, [*whole.readable, *whole.tools])
        return ReadyTask(task, folder, whole, confined, tuple(tools))

    if not task.repository:
        _check_links(task)
        if not (setup := own_setup(task)):
            return ready_in(built_folder(task, programs, tell))
        typed_only = task.manifest.model_copy(update={"setup": task.typed.setup})
        laid_out = ready_in(built_folder(replace(task, manifest=typed_only), programs, tell))
        return ready_in(set_up_copy(task, laid_out.folder, setup, laid_out.grants, confined, tell))
    # A build can be shared only if every copy is at the same path.
    can_share = task.repository.build and confined and namespaces_work()
    build = (lambda folder: _build_once(ready_in(folder), tell)) if can_share else None
    return ready_in(copy or take_snapshot(task, programs, tell, build).folder)


def _build_once(ready: ReadyTask, tell: Tell) -> None:
    """Every copy starts from this build. If it fails, the baseline fails too, and says why."""
    assert ready.task.repository
    command, tree = str(ready.task.repository.build), Snapshot(ready.folder).tree
    tell(f"Building, once: {command}")
    building = ready.sandbox().run(["bash", "-c", command], tree, ready.task.manifest.limits)
    with ThreadPoolExecutor() as thread:  # The caller's thread may have a running loop.
        thread.submit(asyncio.run, building).result()
    shutil.rmtree(tree / TEMPORARY, ignore_errors=True)


def _check_links(task: Task) -> None:
    for name in ("starter", INPUT):
        for path in (task.folder / name).rglob("*"):
            if not (path.is_dir() or path.is_file()):
                raise UserError(f"{path} is a broken link or a special file.", "Remove it.")
