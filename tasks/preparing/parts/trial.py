"""Run the commands once in the untouched repository, and see which files each one opens."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from teamrace.tasks.preparing.built_files import is_compiled
from teamrace.tasks.preparing.parts.conventions import is_source, is_test
from teamrace.tasks.preparing.parts.division import Use
from teamrace.tasks.preparing.parts.mentions import Sources
from teamrace.tasks.preparing.parts.named_files import Command
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.opened_files import watching
from teamrace.verifiers.printed_score import Reading
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult

_LATER_SECONDS = 2


@dataclass(frozen=True)
class Step:
    text: str | None
    command: Command
    sandbox: Sandbox


@dataclass
class Trial:
    uses: dict[str, Use] = field(default_factory=dict)
    results: dict[str, CommandResult] = field(default_factory=dict)
    """Of the commands that succeeded."""
    fault: str = ""
    """How a command failed. Those after it were not run, and are judged by their words alone."""


async def try_commands(ready: ReadyTask, sources: Sources, steps: Mapping[str, Step]) -> Trial:
    """`steps` are run in their order, in one copy. Their keys name them for a reader."""
    trial = Trial()
    with scratch() as copy:
        await ready.fill(copy, next(iter(steps.values())).sandbox)
        _age_files_for_git(copy)
        for label, step in steps.items():
            trial.uses[label] = _by_reading(step.command, sources)
            if trial.fault or not step.text:
                continue
            with watching(copy) as opened:
                shell = ["bash", "-c", step.text]
                result = await step.sandbox.run(shell, copy, ready.task.manifest.limits)
            if not result.ok:
                trial.fault = f"The {label} {result.ending}.\n{result.output}"
                continue
            trial.results[label] = result
            if opened.is_complete:
                is_built = any(_is_code(copy, name) for name in opened.files - sources.files)
                trial.uses[label] = Use(step.command, frozenset(opened.files), is_built)
    return trial


async def require_unseen_scores(ready: ReadyTask) -> None:
    """Its first use comes when the race is over, which is too late to find a fault."""
    if not (verifier := ready.unseen_verifier(ready.sandbox(), timed=False)):
        return
    verdict = await verifier.judge(b"")
    if not verdict.valid:
        raise UserError(
            f"The unseen benchmark does not score. {verdict.feedback}\n",
            "It is read as the first benchmark is, with the same --metric.",
        )
    reading = Reading.model_validate(verdict.reading) if verdict.reading else None
    if reading and reading.goal not in (None, ready.task.manifest.goal):
        raise UserError(
            f"The unseen benchmark reports {reading.unit}, which improves in the other direction "
            "from the first one's score.",
            "Have both report a time, or both a rate.",
        )


def _age_files_for_git(copy: Path) -> None:
    """Many tools run git, which opens each file that is as new as its index."""
    later = time.time() + _LATER_SECONDS
    os.utime(copy / ".git/index", (later, later))


def _by_reading(command: Command, sources: Sources) -> Use:
    """What the command would open, as far as the code says. One that names no file runs tests."""
    starts = command.named or frozenset(filter(is_test, sources.code if command.words else ()))
    return Use(command, starts | sources.reached(starts, sources.files))


def _is_code(copy: Path, name: str) -> bool:
    return "node_modules/" not in name and (is_source(name) or is_compiled(copy / name))
