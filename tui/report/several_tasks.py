"""The report over several tasks, on a terminal and as a page."""

from teamrace.engine.analysis.across_tasks import AcrossTasks, expected_best
from teamrace.engine.analysis.samples import pool_name
from teamrace.engine.units import counted
from teamrace.tui.cli import output
from teamrace.tui.report import content
from teamrace.tui.report.page import rendered


def print_across(across: AcrossTasks) -> None:
    output.say(f"{_heading(across)}\n")
    output.print_table(_columns(across), _rows(across))
    output.say("\n" + "\n".join([_verdict(across), *(f"- {note}" for note in _notes(across))]))


def page_across(across: AcrossTasks) -> str:
    return rendered(
        heading=_heading(across),
        columns=_columns(across),
        rows=_rows(across),
        verdict=_verdict(across),
        notes=_notes(across),
        figures=[],
    )


def _heading(across: AcrossTasks) -> str:
    return f"The expected best of each arm, on {counted(len(across.reports), 'task')}."


def _columns(across: AcrossTasks) -> tuple[str, ...]:
    return ("task", "better is", *(pool_name(*key) for key in across.arms))


def _rows(across: AcrossTasks) -> list[tuple[str, ...]]:
    rows = []
    for report in across.reports:
        scores, digits = (expected_best(report, key) for key in across.arms), content.digits(report)
        better = "higher" if report.evidence.goal == "max" else "lower"
        cells = ("–" if score is None else f"{score:.{digits}g}" for score in scores)
        rows.append((report.evidence.title, better, *cells))
    summaries = across.summaries()
    return [
        *rows,
        ("wins", "", "", *(f"{each.wins} of {each.tasks}" for each in summaries)),
        ("mean gain", "", "", *(_share(each.mean_gain) for each in summaries)),
        ("median gain", "", "", *(_share(each.median_gain) for each in summaries)),
    ]


def _verdict(across: AcrossTasks) -> str:
    base = pool_name(*across.arms[0])
    sentences = []
    for each in across.summaries():
        name = each.name[0].upper() + each.name[1:]
        tasks = counted(each.tasks, "task")
        ties = f", and tie on {each.ties}" if each.ties else ""
        sentences.append(f"{name} beat {base} on {each.wins} of {tasks}{ties}.")
    return " ".join(sentences) or "There is only one arm, so nothing is compared."


def _notes(across: AcrossTasks) -> list[str]:
    clear = sum(bool(report.advice and report.advice.is_clear) for report in across.reports)
    notes = [
        f"A gain is a share of the figure for {pool_name(*across.arms[0])}.",
        f"The best size is clear on {counted(clear, 'task')}. A report on one run has intervals.",
    ]
    if any(len(each.gains) < each.tasks for each in across.summaries()):
        notes.append("A task on which that figure is zero counts in the wins, but has no gain.")
    warnings = dict.fromkeys(text for each in across.reports for text in each.evidence.warnings)
    return [*notes, *(f"Left out: {text}" for text in across.left_out), *warnings]


def _share(gain: float | None) -> str:
    return "–" if gain is None else f"{gain:+.1%}"
