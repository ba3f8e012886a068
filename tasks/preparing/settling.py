"""What the first output of a scoring command decides: the metric, the direction and the timing."""

import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar, cast

from teamrace.tasks.definition.task import Repository, Task
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.printed_score import Reading, ScoreReader
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.score_units import is_time
from teamrace.verifiers.verdict import Verdict

Result = TypeVar("Result")

_TIME_WORDS = {"time", "runtime", "seconds", "elapsed", "duration", "latency", "took", "ms", "ns"}
_RATE_WORDS = {"per", "rate", "speedup", "speed", "throughput"}


class WhichScoreError(UserError):
    """The user must say which number is the score. Each choice is a metric, and what it picks."""

    def __init__(self, task: Task, verdict: Verdict) -> None:
        fix = "Give one of those flags."
        if not isinstance(task, Repository):
            fix = 'Give one of those flags, or set metric = "NAME" in task.toml.'
        super().__init__(f"{verdict.feedback}\n", fix)
        self.choices = verdict.choices


class _UnsuitedError(Exception):
    """The output is a benchmark tool's, and the task has to be set up for that."""

    def __init__(self, suited: Task) -> None:
        self.suited = suited


def require_settled(task: Task, verdict: Verdict) -> None:
    """Stop measuring if this verdict shows that the settings must change. See `settled`."""
    if verdict.choices:
        raise WhichScoreError(task, verdict)
    reading = Reading.model_validate(verdict.reading) if verdict.reading else None
    if reading and reading.goal and (task.manifest.goal != reading.goal or _is_open(task)):
        raise _UnsuitedError(_suited(task, reading))
    if reading and isinstance(task, Repository) and _is_a_time_to_cut(task, reading):
        raise _UnsuitedError(_minimised(task))


async def settled(
    ready: ReadyTask, measure: Callable[[ReadyTask], Awaitable[Result]]
) -> tuple[ReadyTask, Result]:
    """Measure a task's examples, and start again if its output decides a setting.

    Go on with the task that is returned. Raises WhichScoreError if only the user can decide.
    """
    try:
        return ready, await measure(ready)
    except _UnsuitedError as error:
        ready = replace(ready, task=error.suited)
    try:
        return ready, await measure(ready)
    except _UnsuitedError:
        raise UserError(
            "The scoring command reports a time in one run, and a rate in another.",
            "Have it report the same benchmarks each time.",
        ) from None


def foreseen(task: Repository, scored: CommandResult) -> Repository:
    """The task as this early run of its scoring command settles it, which spares a second start."""
    if not task.choice.score:
        return task
    verdict = ScoreReader(task.manifest.metric, None, is_trusted=False).verdict(scored, "It")
    try:
        with contextlib.suppress(WhichScoreError):  # The baseline raises it again.
            require_settled(task, verdict)
    except _UnsuitedError as error:
        return cast(Repository, error.suited)
    return task


def _is_open(task: Task) -> bool:
    return task.manifest.timed is None


def _is_a_time_to_cut(task: Repository, reading: Reading) -> bool:
    """Without --minimize, the slowest patch would win."""
    if reading.format or task.manifest.goal == "min" or task.choice.maximize:
        return False
    return is_plainly_a_time(reading, task.manifest.metric)


def is_plainly_a_time(reading: Reading, metric: str | None) -> bool:
    """Its unit or its name says so."""
    if reading.unit:
        return is_time(reading.unit)
    name = (metric or reading.label).lower()
    words = re.findall(r"[^\W_]+", name)
    is_rate = "/" in name or not _RATE_WORDS.isdisjoint(re.findall("[a-z]+", reading.line.lower()))
    return not is_rate and not _TIME_WORDS.isdisjoint(words)


def _minimised(task: Repository) -> Repository:
    return replace(
        task,
        manifest=task.manifest.model_copy(update={"goal": "min"}),
        choice=task.choice.model_copy(update={"minimize": True}),
        caution="The score is a time, so lower is better. If higher is better, add --maximize.",
    )


def _suited(task: Task, reading: Reading) -> Task:
    """A tool's result is a timing. Nobody wants a slower program, so its direction holds."""
    timed = _is_open(task) or task.manifest.timed
    manifest = task.manifest.model_copy(update={"goal": reading.goal, "timed": timed})
    better = "lower" if reading.goal == "min" else "higher"
    fact = f"{reading.format} reports {reading.unit}, so a {better} score is better."
    if not isinstance(task, Repository):
        if task.manifest.goal != reading.goal:  # Its floor would be wrong too.
            raise UserError(fact, f'Set goal = "{reading.goal}" in task.toml.')
        return replace(task, manifest=manifest)
    choice = task.choice.model_copy(update={"minimize": reading.goal == "min", "timed": timed})
    caution = task.caution
    if task.choice.minimize and not choice.minimize:
        caution = f"--minimize is ignored. {fact}"
    return replace(task, manifest=manifest, choice=choice, caution=caution)
