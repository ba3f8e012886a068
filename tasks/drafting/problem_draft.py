"""A problem in words. The draft is a task folder, and its check is `tasks check`."""

import asyncio
import contextlib
import string
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.task import DraftTask, Task
from teamrace.tasks.drafting.given_files import GivenFiles, describe_file, read_given
from teamrace.tasks.drafting.problem_summary import summarise_problem
from teamrace.tasks.drafting.ready_draft import PASSED, ReadyDraft
from teamrace.tasks.loading.task_folder import read_task
from teamrace.tasks.preparing.check import Report, check_task
from teamrace.tasks.preparing.consent import in_words
from teamrace.tasks.preparing.grants import grants_of
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.wishes import named_tools, wishes_of
from teamrace.verifiers.answer_verifier import INPUT
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling

HIDDEN = "hidden"
"""Where a given file goes if racers must not see it."""
_MOST_DESCRIBED = 8
_NEVER_ASKED_FOR = ("setup", "read_only", "env", "gpu", "toolchain", "include", "install")


@dataclass(frozen=True, kw_only=True)
class ProblemDraft(ReadyDraft):
    given: GivenFiles

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        for name, data in self.given.contents.items():
            await asyncio.to_thread(Folder(folder).write, f"{INPUT}/{name}", data)

    @property
    def copy_bytes(self) -> int:
        return sum(map(len, self.given.contents.values()))

    @property
    def secrets(self) -> list[str]:
        return []

    def cautions(self) -> list[str]:
        return (
            [f"Left out, as secrets: {listed(self.given.secrets)}."] if self.given.secrets else []
        )

    def before_collecting(self, folder: Folder) -> None:
        """The task must be about the user's data, so a copy that was changed is put back."""
        restored = []
        for name, data in self.given.contents.items():
            places = [f"{place}/{name}" for place in (HIDDEN, INPUT)]
            found = {path: _read(folder, path, len(data)) for path in places}
            present = [path for path in places if (folder.root / path).exists()]
            for path in present or places[-1:]:
                if found[path] != data:
                    folder.write(path, data)
                    restored.append(path)
        if restored:
            raise InvalidAnswerError(
                f"The person's files must stay as they are, so teamrace has put back "
                f"{listed(restored)}. Have score.py read them as they are, and submit again."
            )

    async def examine(self, folder: Path) -> Verdict:
        packages = self.task.manifest.packages
        try:
            task = read_task(folder, {})
            if refused := _what_it_asks_for(task, packages):
                return ruling("invalid", f"A draft cannot ask for {listed(refused)}. Do without.")
            choice = TaskChoice(task=str(folder), packages=task.manifest.packages)
            report = await check_task(choice, confined=True, tell=lambda text: None)
        except UserError as error:
            return ruling("invalid", str(error))
        except RecursionError:
            return ruling("invalid", "schema.json refers to itself without end.")
        if faults := _faults(task, report):
            return ruling("invalid", "\n".join(["The draft is not accepted yet.", *faults]))
        scores = {f"{name}_score": each.score for name, each in report.measured.items()}
        verdict = ruling("valid", summarise_problem(task, report), PASSED)
        return verdict.model_copy(update={"values": scores})


def prepare_problem(task: DraftTask, tell: Tell) -> ProblemDraft:
    given = read_given(task.order.paths)
    template = string.Template(Path(__file__).with_name("problem_brief.md").read_text("utf-8"))
    brief = template.substitute(sentence=task.order.sentence, files=_about(given)).strip()
    if packages := task.manifest.packages:
        brief += f" The person allows these under `packages` in task.toml: {', '.join(packages)}."
    grants = grants_of(task, named_tools(task, confined=True), confined=True, tell=tell)
    return ProblemDraft(replace(task, text=brief), task.folder, grants, True, given=given)


def _about(given: GivenFiles) -> str:
    if not given.contents:
        return (
            "The person gave no files. If the problem needs data that the words do not give, make "
            f"it up, put it in `{INPUT}/`, and say so in `assumptions.md`."
        )
    files = list(given.contents.items())
    lines = [f"- {INPUT}/{name}: {describe_file(data)}" for name, data in files[:_MOST_DESCRIBED]]
    if others := len(files[_MOST_DESCRIBED:]):
        lines.append(f"- and {others:,} more")
    return "\n".join(
        [
            "The person's files:",
            *lines,
            "Read them before you write anything. Look for title rows, blank rows, totals, "
            "semicolons, decimal commas, and names that are spelt in two ways. Do not change "
            "these files: score.py must read them as they are. If racers must not see one, move "
            f"it to `{HIDDEN}/`. You may add files to `{INPUT}/`, such as a tidy copy.",
        ]
    )


def _read(folder: Folder, path: str, max_bytes: int) -> bytes | None:
    with contextlib.suppress(FileToolError):
        return folder.read(path, max_bytes)
    return None


def _what_it_asks_for(task: Task, allowed_packages: list[str]) -> list[str]:
    """It is found before any of the draft runs. Nothing that the user once allowed counts here."""
    manifest = task.manifest
    asked = [key for key in _NEVER_ASKED_FOR if getattr(manifest, key)]
    asked += [f"the package {name}" for name in manifest.packages if name not in allowed_packages]
    for name, value in manifest.limits.model_dump().items():
        if value > (usual := getattr(Limits(), name)):
            asked.append(f"a limit of {name} above {usual}")
    return asked or [f'"{in_words(wish)}"' for wish in wishes_of(task, confined=True)]


def _faults(task: Task, report: Report) -> list[str]:
    """A warning counts too, since nobody has read this task yet."""
    faults = [text for level, text in report.findings if level != "ok"]
    if not task.example("starter"):
        faults.append(f"A draft needs a valid answer in starter/{task.manifest.file_name or ''}.")
    if any(trial.is_suspicious for trial in report.altered):
        faults.append(
            "If such an answer breaks a rule, have the scorer refuse it. If it is really allowed, "
            "put an answer in reference/ that it does not beat."
        )
    is_strict = any(each.verdict.outcome == "invalid" for each in report.listed + report.altered)
    if not (faults or is_strict):
        faults.append("No wrong answer was refused. Put one for each rule in invalid/.")
    return [f"- {fault.strip()}" for fault in faults]
