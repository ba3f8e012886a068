"""A benchmark for a repository that has none. The draft is one program, and three sets of inputs.

Its check is the start of a real race, with the commands that the race would have.
"""

import asyncio
import re
import string
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tasks.definition.task import DraftTask
from teamrace.tasks.drafting import benchmark_trial as trial
from teamrace.tasks.drafting.ready_draft import PASSED, ReadyDraft
from teamrace.tasks.finding.chosen_commands import (
    BUILD,
    EDGE_CASES,
    INPUTS,
    RUN,
    SEEN,
    UNSEEN,
    Commands,
)
from teamrace.tasks.finding.saved import Saved, file_for, save
from teamrace.tasks.finding.workbench import grants_only, ready_without_score
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.machine_pool import Pool
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling

FOLDER = "benchmark-draft"
SUMMARY = "summary.txt"
_REPLACES_THE_PATH = re.compile(rb"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)")


@dataclass(frozen=True, kw_only=True)
class BenchmarkDraft(ReadyDraft):
    repository: ReadyRepository
    order: DraftOrder

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        await self.repository.fill(folder, sandbox)

    def sandbox(self, hidden: Iterable[Path] = (), pool: Pool | None = None) -> Sandbox:
        return self.repository.sandbox(hidden, pool)

    @property
    def copy_bytes(self) -> int:
        return self.repository.copy_bytes

    @property
    def secrets(self) -> list[str]:
        return self.repository.secrets

    def before_collecting(self, folder: Folder) -> None:
        if not (folder.root / RUN).is_file():
            raise InvalidAnswerError(f"That folder has no {RUN}. Submit {FOLDER}, with that in it.")

    async def examine(self, folder: Path) -> Verdict:
        if faults := await asyncio.to_thread(faults_of_layout, folder):
            return _refusal(faults)
        given = grants_only(race_of(self.order))
        commands = Commands(build=self.order.build, benchmark=str(folder))
        try:
            measured = await trial.measure(given.model_copy(update=commands.under(given)), folder)
        except UserError as error:
            return _refusal([error.cause])  # Its fix is a flag, which the agent cannot give.
        if faults := trial.faults_of(measured):
            return _refusal(faults)
        said = (folder / SUMMARY).read_text("utf-8-sig", errors="replace")
        about = f"The agent says: {shorten(' '.join(said.split()), 600)}"
        verdict = ruling("valid", f"{about}\n\n{trial.summary_of(measured)}", PASSED)
        return verdict.model_copy(update={"values": {"starter_score": measured.seconds}})


def prepare_benchmark(task: DraftTask, tell: Tell) -> BenchmarkDraft:
    order = task.order
    repository = ready_without_score(
        race_of(order), order.build, order.check, confined=True, tell=tell
    )
    commands = {"It is built with": repository.task.build, "Its tests run with": order.check}
    template = string.Template(Path(__file__).with_name("benchmark_brief.md").read_text("utf-8"))
    brief = template.substitute(
        goal=order.sentence,
        commands=" ".join(f"{words} `{line}`." for words, line in commands.items() if line),
        draft=FOLDER,
        seen=SEEN,
        unseen=UNSEEN,
        run=RUN,
        build=BUILD,
        inputs=INPUTS,
        edge_cases=EDGE_CASES,
        shortest=trial.SHORTEST,
        longest=trial.LONGEST,
        gain=f"{trial.GAIN:.0%}",
    )
    manifest = task.manifest.model_copy(update={"limits": repository.task.manifest.limits})
    return BenchmarkDraft(
        replace(task, text=brief.strip(), manifest=manifest),
        task.folder,
        repository.grants,
        True,
        repository=repository,
        order=order,
    )


def race_of(order: DraftOrder) -> TaskChoice:
    """The repository, its goal, and what else the user said of it."""
    own = {key: value for key, value in order.race.items() if key in TaskChoice.model_fields}
    return TaskChoice.model_validate(own)


def save_benchmark(order: DraftOrder, folder: Path) -> None:
    """From now on, a race with that goal uses the accepted draft in this folder."""
    commands = Commands(build=order.build, check=order.check, benchmark=str(folder))
    save(
        file_for(Path(order.paths[0]), order.sentence),
        Saved(goal=order.sentence, commands=commands),
    )


def faults_of_layout(folder: Path) -> list[str]:
    """What is wrong with a draft before any of it runs."""
    faults = [f"There is no {name}." for name in (RUN, SUMMARY) if not (folder / name).is_file()]
    places = (INPUTS, EDGE_CASES, UNSEEN)
    faults += [f"There is no file in {name}/." for name in places if not _files(folder, name)]
    if faults:
        return faults
    unseen = set(_files(folder, UNSEEN).values()) - {b""}
    for name, data in _files(folder, SEEN).items():
        is_input = name.startswith((f"{INPUTS}/", f"{EDGE_CASES}/"))
        if data in unseen:
            faults.append(f"{name} is also in {UNSEEN}/, whose inputs racers must not see.")
        elif not is_input and re.search(rf"""{UNSEEN}[/"']|/{UNSEEN}\b""".encode(), data):
            faults.append(f"{name} names {UNSEEN}/. Racers read it, so it must not use that.")
        elif not is_input and _REPLACES_THE_PATH.search(data):
            faults.append(f'{name} replaces PYTHONPATH. Add to it: PYTHONPATH="src:$PYTHONPATH".')
    return faults


def _files(folder: Path, place: str) -> dict[str, bytes]:
    paths = sorted(filter(Path.is_file, (folder / place).rglob("*")))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _refusal(faults: list[str]) -> Verdict:
    lines = (f"- {fault.strip()}" for fault in faults)
    return ruling("invalid", "\n".join(["The draft is not accepted yet.", *lines]))
