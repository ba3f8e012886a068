"""Score what agents start from, several times, before any model is loaded."""

import contextlib
import functools
import re
import statistics
import time
from collections.abc import Awaitable, Callable

from teamrace.tasks.definition.manifest import beats
from teamrace.tasks.definition.task import Example, Task
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.refusals import explain_failure
from teamrace.tasks.preparing.settling import require_settled
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.printed_score import Reading
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import MachineFaultError
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling
from teamrace.verifiers.verifier import Verifier

REPEATS, TIMED_REPEATS = 5, 9
LEAST_REPEATS, PATIENCE_SECONDS = 3, 30
"""Once the repeats have taken this long, fewer will do."""
_MISSING = re.compile("No module named|ImportError|command not found|No such file")


async def example_answer(ready: ReadyTask, verifier: Verifier, name: Example) -> bytes | None:
    """The `starter` or the `reference`, if the task has one."""
    if name == "starter" and ready.task.UNTOUCHED is not None:
        return ready.task.UNTOUCHED
    if not (path := ready.task.example(name, ready.folder)):
        return None
    return await verifier.collect(Folder(path.resolve().parent), path.resolve().name)


async def judge_example(ready: ReadyTask, verifier: Verifier, name: Example) -> Verdict | None:
    started = time.monotonic()
    try:
        if (answer := await example_answer(ready, verifier, name)) is None:
            return None
        verdict = await verifier.judge(answer)
    except (FileToolError, InvalidAnswerError) as error:
        return ruling("invalid", str(error))
    except MachineFaultError as error:
        raise UserError(str(error), "Make room there, and try again.") from None
    return verdict.model_copy(update={"seconds": verdict.seconds or time.monotonic() - started})


async def repeat(ready: ReadyTask, verifier: Verifier, name: Example) -> list[Verdict]:
    """Judge an example several times, or until a verdict is not valid. Call it in `settled`."""
    started = time.monotonic()
    verdicts = []
    untouched = ready.task.UNTOUCHED
    judge: Callable[[], Awaitable[Verdict | None]]
    judge = functools.partial(judge_example, ready, verifier, name)
    async with contextlib.AsyncExitStack() as stack:
        while verdict := await judge():
            require_settled(ready.task, verdict)
            verdicts.append(verdict)
            if verdict.valid and untouched is not None and ready.task.manifest.timed:
                return await _time_repeatedly(verifier, untouched)
            is_slow = time.monotonic() - started > PATIENCE_SECONDS
            scores = [each.score for each in verdicts]
            is_steady = ready.task.manifest.timed is False and scores == [verdict.score] * 2
            is_enough = len(scores) >= (LEAST_REPEATS if is_slow else REPEATS)
            if is_steady or is_enough or not verdict.valid:
                break
            if untouched is not None and len(verdicts) == 1:  # Later repeats share one check.
                judge = await stack.enter_async_context(verifier.prepared(untouched))
    return verdicts


async def _time_repeatedly(verifier: Verifier, answer: bytes) -> list[Verdict]:
    """The untouched repository, as a comparison would time it. Its first verdict was a warm-up."""
    async with verifier.prepared(answer) as measure:
        started = time.monotonic()
        verdicts = [await measure()]
        while verdicts[-1].valid and len(verdicts) < TIMED_REPEATS:
            if len(verdicts) >= LEAST_REPEATS and time.monotonic() - started > PATIENCE_SECONDS:
                break
            verdicts.append(await measure())
    return verdicts


def baseline_of(verdicts: list[Verdict], timed: bool | None) -> Baseline:
    scores, last = [each.score for each in verdicts if each.score is not None], verdicts[-1]
    reading = Reading.model_validate(last.reading) if last.reading else None
    return Baseline(
        scores=scores,
        timed=Baseline(scores=scores).noise > 0 if timed is None else timed,
        remark=reading.line if reading else shorten(last.feedback.rpartition("\n")[2], 200),
        reading=reading,
        values=last.values,
        seconds=statistics.median(each.seconds for each in verdicts) if scores else 0,
        memory=max(each.memory for each in verdicts),
        record=last.record,
    )


async def with_second_run(ready: ReadyTask, verifier: Verifier, baseline: Baseline) -> Baseline:
    """Find out whether a timed command spends most of its time on work that it could keep."""
    if not ready.holds_clock:
        return baseline
    async with verifier.prepared(b"") as measure:
        await measure()
        again = await measure(afresh=False)
    return baseline.model_copy(update={"second_run": again.score})


async def measure_baseline(ready: ReadyTask) -> Baseline:
    """Raises a UserError if no race could be scored. A user's starter may be a mere skeleton."""
    task = ready.task
    verifier = ready.verifier(timed=bool(task.manifest.timed))
    verdicts = await repeat(ready, verifier, "starter") or [await verifier.try_scorer()]
    last = verdicts[-1]
    if not task.starter_must_score and last.outcome == "failure":
        raise UserError(
            f"The scorer of {task.name} fails. {last.feedback}\n",
            "Fix it; `teamrace tasks check` tries it without a model.",
        )
    if not last.valid and (task.starter_must_score or lacks_something(task, last)):
        what = task.manifest.file_name or ready.STARTING_POINT
        when = f" on repeat {len(verdicts)}" if len(verdicts) > 1 else ""
        raise UserError(
            f"The {what} does not score{when}. {last.feedback}\n",
            explain_failure(ready, last.feedback),
        )
    baseline = baseline_of(verdicts, task.manifest.timed)
    if fault := floor_fault(task, baseline, "starter"):
        raise UserError(fault, "Change it in task.toml.")
    baseline = baseline.model_copy(update={"right_code": await ready.prove_right_code(baseline)})
    return await with_second_run(ready, verifier, baseline)


def lacks_something(task: Task, starter: Verdict) -> bool:
    """Whether an imported starter is invalid for want of a program, a package or a file."""
    return task.origin != "teamrace" and bool(_MISSING.search(starter.feedback))


def floor_fault(task: Task, measured: Baseline, name: Example) -> str | None:
    goal, floor, score = task.manifest.goal, task.manifest.floor, measured.score
    if task.origin == "teamrace" and score is not None and beats(goal, floor, score):
        return f"The floor, {floor:g}, beats the {name}, so giving no answer would win."
    return None
