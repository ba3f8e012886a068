"""Try a task without a model, and say what is wrong with it."""

import asyncio
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.manifest import beats
from teamrace.tasks.definition.task import Example
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.loading.repository import working_files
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
from teamrace.tasks.preparing.ready import ReadyTask, make_ready
from teamrace.tasks.preparing.refusals import explain_failure
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.toolchain import UnavailableError
from teamrace.tasks.preparing.wishes import wishes_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.comparison import LEAST_GAIN
from teamrace.verifiers.git import Git
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.verifier import Verifier

Level = Literal["ok", "warning", "problem"]

LESS_PROTECTED = (
    "Scores are less protected: the scorer may run the answer itself, so an answer could reach "
    "what the scorer can, and fake its score. Read the winner before you trust it."
)
_INLINE_TEST = r'^[[:space:]]*(#\[([a-z_]+::)?test\]|test "|unittest)'
_EMPTY_FOLDER = bytes(1024)  # A tar archive's end.


@dataclass
class Report:
    task: str
    findings: list[tuple[Level, str]] = field(default_factory=list)
    measured: dict[Example, Baseline] = field(default_factory=dict)
    available: bool = True

    @property
    def status(self) -> Literal["ok", "failed", "unavailable"]:
        if not self.available:
            return "unavailable"
        return "failed" if any(level == "problem" for level, _ in self.findings) else "ok"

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
    if not task.repository and (trial := await verifier.try_scorer()).outcome == "failure":
        report.findings.append(("problem", trial.feedback))
        return report
    await _check_examples(report, ready, verifier)
    if not task.repository:
        await _check_empty(report, ready, verifier)
    baseline = report.measured.get("starter", Baseline())
    for wish in wishes_of(task, confined=confined):
        report.findings.append(("ok", f"It is allowed to: {in_words(wish)}"))
    report.findings += [("ok", text) for text in remarks(ready, baseline)]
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
            length = "do more work" if baseline.seconds < 1 else "take about a second"
            text += f" For finer gains, close other programs, and have the command {length}."
        found.append(text)
    if ready.tools and ready.confined:
        found.append(f"Commands may read, without credentials: {', '.join(ready.tools)}.")
    return found


def cautions(ready: ReadyTask, baseline: Baseline | None = None) -> list[str]:
    """What a user should know before a race, even of a task that works."""
    task, found = ready.task, [*filter(None, [ready.task.caution])]
    if task.origin == "teamrace" and (unknown := re.search(PLACEHOLDER, task.text)):
        found.append(f"task.md has {unknown[0]}, which is no parameter, so agents see it as it is.")
    if choice := task.repository:
        words = re.findall(r"[\w./-]+", " ".join(choice.commands))
        named = {word.removeprefix("./") for word in words} - set(ready.protected_files)
        copied = named.intersection(working_files(task.folder))
        copied = {name for name in copied if os.path.lexists(Snapshot(ready.folder).tree / name)}
        given = list(map(Path, task.manifest.read_only))
        files = [n for n in sorted(copied) if not any(map((task.folder / n).is_relative_to, given))]
        if files:
            found.append(f"Agents can change {', '.join(files)}. If they must not, use --protect.")
        if not choice.check:
            found.append("There is no --check, so a patch that breaks the program can win.")
        found += _inline_tests(ready)
    first, second = (baseline.score, baseline.second_run) if baseline else (None, None)
    if first and second and baseline and second < min(baseline.scores) / 2:
        found.append(
            f"The timed command takes {first:.3g} s, and {second:.3g} s when run again. If it "
            "builds something first, move that to --build, which is not timed."
        )
    return found + [LESS_PROTECTED] * (
        task.manifest.less_protected and not task.manifest.trusts_answer
    )


def _inline_tests(ready: ReadyTask) -> list[str]:
    """Rust, Zig and D keep tests beside the code that they test."""
    search = ["grep", "--untracked", "-zcE", _INLINE_TEST, "--", "*.rs", "*.zig", "*.d"]
    listed = Git.of_user(ready.task.folder).search(*search)
    rows = (os.fsdecode(line).split("\0") for line in listed.splitlines())
    protected = set(ready.protected_files)
    counts = {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[0] not in protected}
    if not counts:
        return []
    return [
        f"Agents can change {sum(counts.values())} of the tests, which are within "
        f"{shorten(', '.join(counts), 100)}. Read the winner for changes to them."
    ]


async def _check_examples(report: Report, ready: ReadyTask, verifier: Verifier) -> None:
    manifest, say = ready.task.manifest, report.findings.append
    names: tuple[Example, ...] = ("starter", "reference")
    for name in names:
        verdicts = await repeat(ready, verifier, name)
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
        file = manifest.file_name or "files"
        say(("warning", f"There is no starter/{file}, so no valid answer or noise was tried."))


async def _check_empty(report: Report, ready: ReadyTask, verifier: Verifier) -> None:
    manifest = ready.task.manifest
    empties = {"An empty answer": b"" if manifest.file_name else _EMPTY_FOLDER}
    if manifest.answer == "json":
        empties |= {f"The answer {text}": text.encode() for text in ("{}", "[]")}
    elif manifest.answer == "program" and not manifest.run:
        empties |= {f"A program that prints {x}": f"print({x})".encode() for x in ("{}", "[]")}
    found: list[tuple[Level, str]] = []
    for label, answer in empties.items():
        verdict = await verifier.judge(answer)
        if verdict.valid:
            found.append(("warning", f"{label} is valid, and scores {verdict.score:g}."))
        elif verdict.outcome == "failure":
            cause = verdict.feedback.partition("\n")[0]
            fix = "Return the reason as text, or add a schema.json, so that agents learn why."
            found.append(("warning", f"{label} makes the scorer fail. {cause}. {fix}"))
    report.findings += found or [("ok", "An empty answer is invalid.")]


def describe(measured: Baseline, ready: ReadyTask) -> str:
    noise = f"noise of {measured.noise:.2g}" if measured.noise else "no noise"
    reading, choice = measured.reading, ready.task.repository
    unit = "s" if choice and choice.time_command else reading.unit if reading else ""
    source = f', read from "{reading.line}"' if reading else ""
    others = ", ".join(f"{name} {value:g}" for name, value in measured.values.items())
    if others and not ready.task.manifest.metric:
        source += f". It also printed {others}; --metric NAME takes one of those instead"
    score = f"{measured.score:.6g} {unit}".strip()
    return f"{score}, with {noise} over {len(measured.scores)} repeats{source}"
