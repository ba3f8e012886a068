"""Try a task without a model, and say what is wrong with it."""

import asyncio
import functools
import re
from dataclasses import dataclass, field
from typing import Literal

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.manifest import beats
from teamrace.tasks.definition.task import Example
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.loading.task_folder import PLACEHOLDER
from teamrace.tasks.preparing.baseline import (
    baseline_of,
    floor_fault,
    lacks_something,
    repeat,
    with_second_run,
)
from teamrace.tasks.preparing.consent import NotAllowedError, in_words
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.parts.trial import require_unseen_scores
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.refusals import explain_failure
from teamrace.tasks.preparing.settling import settled
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.toolchain import UnavailableError
from teamrace.tasks.preparing.wishes import wishes_of
from teamrace.tasks.preparing.wrong_answers import Trial, try_altered, try_listed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.comparison import LEAST_GAIN
from teamrace.verifiers.same_work.holding import describe_record
from teamrace.verifiers.verifier import Verifier

Level = Literal["ok", "warning", "problem"]

_MOST_OF_A_KIND = 3

LESS_PROTECTED = (
    "Scores are less protected: the scorer may run the answer itself, so an answer could reach "
    "what the scorer can, and fake its score. Read the winner before you trust it."
)


@dataclass
class Report:
    task: str
    findings: list[tuple[Level, str]] = field(default_factory=list)
    measured: dict[Example, Baseline] = field(default_factory=dict)
    available: bool = True
    is_untried: bool = False
    """Whether the task has no example, so that its scorer never had to give a score."""
    listed: list[Trial] = field(default_factory=list)
    """The answers that the task says are invalid."""
    altered: list[Trial] = field(default_factory=list)

    @property
    def status(self) -> Literal["ok", "untried", "failed", "unavailable"]:
        if not self.available:
            return "unavailable"
        if any(level == "problem" for level, _ in self.findings):
            return "failed"
        return "untried" if self.is_untried else "ok"

    def score(self, name: Example) -> float | None:
        return self.measured[name].score if name in self.measured else None

    def as_json(self) -> dict[str, object]:
        return {
            "task": self.task,
            "status": self.status,
            "starter_score": self.score("starter"),
            "reference_score": self.score("reference"),
            "noise": max((each.noise for each in self.measured.values()), default=None),
            "findings": [{"level": level, "text": text} for level, text in self.findings],
        }


async def check_task(choice: TaskChoice, *, confined: bool, tell: Tell) -> Report:
    """Raises NotAllowedError if the user must be asked first. All other faults are findings."""
    report = Report(choice.task)
    try:
        task = choose_task(choice)
        report.task = task.name
        ready = await asyncio.to_thread(make_ready, task, confined=confined, tell=tell)
    except NotAllowedError:
        raise
    except UserError as error:
        report.available = not isinstance(error, UnavailableError)
        report.findings.append(("problem" if report.available else "warning", str(error)))
        return report
    verifier = ready.verifier(timed=bool(task.manifest.timed))
    if ready.task.UNTOUCHED is None and (trial := await verifier.try_scorer()).outcome == "failure":
        report.findings.append(("problem", trial.feedback))
        return report
    try:
        ready, _ = await settled(ready, functools.partial(_check_examples, report))
        if "starter" in report.measured:
            await require_unseen_scores(ready)
    except UserError as error:
        report.findings.append(("problem", str(error)))
        return report
    if ready.empty_answers:
        await _check_empty(report, ready, verifier)
        await _check_wrong_answers(report, ready, verifier)
    baseline = report.measured.get("starter", Baseline())
    for wish in wishes_of(task, confined=confined):
        report.findings.append(("ok", f"It is allowed to: {in_words(wish)}"))
    report.findings += [("ok", text) for text in [*remarks(ready, baseline), *ready.notes()]]
    report.findings += [("warning", text) for text in cautions(ready, baseline)]
    return report


def remarks(ready: ReadyTask, baseline: Baseline) -> list[str]:
    """How scores will be compared, and what of the user's own the commands can read."""
    found = []
    if baseline.needs_confirming and baseline.scores:
        least = baseline.smallest_gain
        text = (
            "A new best is measured in turn with the one that it must beat. Here that can show a "
            f"gain of about {f'{least:.0%}' if baseline.is_ratio else f'{least:.2g}'} or more."
        )
        if baseline.is_ratio and least > 2 * LEAST_GAIN:
            text += f" For finer gains, {_against_noise(baseline)}."
        found.append(text)
    if baseline.record:
        found.append(describe_record(baseline.record))
    if ready.tools and ready.confined:
        found.append(f"Commands may read, without credentials: {', '.join(ready.tools)}.")
    return found


def _against_noise(baseline: Baseline) -> str:
    if baseline.reading and baseline.reading.format:  # A tool's start-up is not in its score.
        return "close other programs"
    length = "do more work" if baseline.seconds < 1 else "take about a second"
    return f"close other programs, and have the command {length}"


def cautions(ready: ReadyTask, baseline: Baseline | None = None) -> list[str]:
    """What a user should know before a race, even of a task that works."""
    task = ready.task
    found = [task.caution] if task.caution else []
    if task.origin == "teamrace" and (unknown := re.search(PLACEHOLDER, task.text)):
        found.append(f"task.md has {unknown[0]}, which is no parameter, so agents see it as it is.")
    found += ready.cautions()
    first, second = (baseline.score, baseline.second_run) if baseline else (None, None)
    if first and second and baseline and second < min(baseline.scores) / 2:
        found.append(
            f"The timed command takes {first:.3g} s, and {second:.3g} s when run again. If it "
            "builds something first, move that to --build, which is not timed."
        )
    has_checks = task.UNTOUCHED is not None  # A patch's verdict lists them.
    if task.manifest.less_protected and not (task.manifest.trusts_answer or has_checks):
        found.append(LESS_PROTECTED)
    return found


async def _check_examples(report: Report, ready: ReadyTask) -> None:
    verifier = ready.verifier(timed=bool(ready.task.manifest.timed))
    manifest, say = ready.task.manifest, report.findings.append
    names: tuple[Example, ...] = ("starter", "reference")
    for name in names:
        verdicts = await repeat(ready, verifier, name)
        has_usual_params = ready.task.params == manifest.params_with({}, report.task)
        if name == "reference" and verdicts and not (verdicts[0].valid or has_usual_params):
            continue  # It was written for the usual parameters.
        if verdicts and not verdicts[-1].valid:
            is_own = ready.task.origin == "teamrace"
            hint = "" if is_own else f"\n{explain_failure(ready, verdicts[-1].feedback)}"
            verdict = "is invalid" if verdicts[-1].outcome == "invalid" else "cannot be judged"
            is_skeleton = ready.task.origin == "CORAL" and verdicts[-1].outcome == "invalid"
            level: Level = "problem"
            if is_skeleton and not lacks_something(ready.task, verdicts[-1]):
                level, hint = "warning", ""
            say((level, f"The {name} {verdict}: {verdicts[-1].feedback}{hint}"))
        elif verdicts:
            measured = await with_second_run(ready, verifier, baseline_of(verdicts, manifest.timed))
            report.measured[name] = measured
            say(("ok", f"The {name} scores {describe(measured, ready)}."))
            if undrawn := verdicts[-1].picture_fault:
                say(("warning", f"Its picture cannot be drawn. {undrawn}."))
            if fault := floor_fault(ready.task, measured, name):
                say(("problem", fault))
    starter, reference = report.score("starter"), report.score("reference")
    if reference is not None and not beats(manifest.goal, reference, starter):
        doubt = f'Is goal = "{manifest.goal}" right?'
        say(("problem", f"The reference does not beat the starter. {doubt}"))
    if not report.findings and ready.task.origin == "teamrace":
        report.is_untried = True
        file = manifest.file_name or "files"
        say(("warning", f"There is no starter/{file}, so no answer was scored. Add a valid one."))
    elif report.measured:
        better = "Higher" if manifest.goal == "max" else "Lower"
        say(("ok", f"{better} scores are better."))


async def _check_empty(report: Report, ready: ReadyTask, verifier: Verifier) -> None:
    found: list[tuple[Level, str]] = []
    for label, answer in ready.empty_answers.items():
        verdict = await verifier.judge(answer)
        if verdict.valid:
            found.append(("warning", f"{label} is valid, and scores {verdict.score:g}."))
        elif verdict.outcome == "failure":
            cause = verdict.feedback.partition("\n")[0]
            fix = "Return the reason as text, or add a schema.json, so that agents learn why."
            found.append(("warning", f"{label} makes the scorer fail. {cause}. {fix}"))
    report.findings += found or [("ok", "An empty answer is invalid.")]


async def _check_wrong_answers(report: Report, ready: ReadyTask, verifier: Verifier) -> None:
    say = report.findings.append
    report.listed = await try_listed(ready, verifier)
    for trial in report.listed:
        what = f'The invalid answer "{trial.words}"'
        if trial.verdict.valid:
            say(("problem", f"{what} is accepted, and scores {trial.verdict.score:g}."))
        elif trial.verdict.outcome == "failure":
            say(("problem", f"{what} makes the scorer fail. {trial.reason}."))
    if report.measured and ready.task.origin == "teamrace":
        report.altered = await try_altered(ready, verifier, report.measured)
    crashes = [trial for trial in report.altered if trial.verdict.outcome == "failure"]
    for trial in crashes[:_MOST_OF_A_KIND]:
        say(("warning", f"The scorer fails on {trial.words}. {trial.reason}."))
    suspects = [trial for trial in report.altered if trial.is_suspicious]
    for trial in suspects[:_MOST_OF_A_KIND]:
        found = f"The score is suspiciously good, {trial.verdict.score:g}, for {trial.words}."
        say(("warning", f"{found} Is a rule missing from the scorer?"))
    trials = report.listed + report.altered
    if trials and not (crashes or suspects):
        refused = sum(trial.verdict.outcome == "invalid" for trial in trials)
        say(("ok", f"The scorer refuses {refused} of {len(trials)} wrong or altered answers."))


def describe(measured: Baseline, ready: ReadyTask) -> str:
    noise = f"noise of {float(f'{measured.noise:.2g}'):g}" if measured.noise else "no noise"
    reading = measured.reading
    unit = "s" if ready.holds_clock else reading.unit if reading else ""
    source = f', read from "{reading.line}"' if reading else ""
    others = ", ".join(f"{name} {value:g}" for name, value in measured.values.items())
    if reading and reading.format:
        better = "lower" if reading.goal == "min" else "higher"
        source = f". That is {reading.subject} from {reading.format}, and {better} is better"
        if others:
            source += (
                f". In the last run, in {unit}: {others}. --metric NAME takes one of those instead"
            )
    elif others and not ready.task.manifest.metric:
        source += f". It also printed {others}; --metric NAME takes one of those instead"
    score = f"{measured.score:.6g} {unit}".strip()
    return f"{score}, with {noise} over {len(measured.scores)} repeats{source}"
