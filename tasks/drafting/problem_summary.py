"""What a user reads of a drafted task. Its scores and refusals are the scorer's own."""

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.check import Report
from teamrace.tasks.preparing.wrong_answers import Trial
from teamrace.verifiers.common.text import shorten

_MOST_RULES, _MOST_ALLOWED, _MOST_ASSUMPTIONS = 8, 3, 6


def summarise_problem(task: Task, report: Report) -> str:
    direction = "Maximised" if task.manifest.goal == "max" else "Minimised"
    measure = task.manifest.summary or task.text.partition("\n\n")[0]
    scores = f"The starter scores {report.score('starter'):.6g}."
    if (reference := report.score("reference")) is None:
        scores += " No better answer was tried."
    else:
        scores += f" A better answer, which agents will not see, scores {reference:.6g}."
    refused = [trial for trial in report.altered if trial.verdict.outcome == "invalid"]
    distinct = {trial.reason: trial for trial in refused}
    rules = [f"{_title(t)}: {t.reason}" for t in report.listed or distinct.values()]
    allowed = [
        f"{_title(trial)}, which scores {trial.verdict.score:.6g}."
        for trial in report.altered
        if trial.verdict.valid
    ]
    parts = [
        f"{direction}: {shorten(' '.join(measure.split()), 300)}\n{scores}",
        _section("Invalid, with the reason that the scorer gave", rules, _MOST_RULES),
        _section("Still valid", allowed, _MOST_ALLOWED),
        _section("The agent assumed", _assumptions(task), _MOST_ASSUMPTIONS),
    ]
    return "\n\n".join(filter(None, parts))


def _title(trial: Trial) -> str:
    return shorten(trial.words[:1].upper() + trial.words[1:], 100)


def _assumptions(task: Task) -> list[str]:
    file = task.folder / "assumptions.md"
    lines = file.read_text("utf-8-sig", errors="replace").splitlines() if file.is_file() else []
    return [line.strip().removeprefix("- ") for line in lines if line.strip()[:1] not in ("", "#")]


def _section(heading: str, lines: list[str], most: int) -> str:
    if not lines:
        return ""
    shown = [shorten(line, 200) for line in lines[:most]]
    if others := len(lines[most:]):
        shown.append(f"And {others} more.")
    return "\n- ".join([f"{heading}:", *shown])
