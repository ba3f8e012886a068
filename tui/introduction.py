"""What a user is shown of a task before its race."""

from teamrace.engine.client.new_run import CheckedTask
from teamrace.engine.units import counted
from teamrace.tasks.preparing.check import cautions, describe, remarks

_NAMES_SHOWN = 12


def introduction(checked: CheckedTask) -> list[tuple[bool, str]]:
    """Each line with whether it is a caution."""
    ready, baseline = checked.ready, checked.baseline
    lines = [f"Baseline: {describe(baseline, ready)}."] if baseline.scores else []
    if not baseline.scores and ready.task.example("starter"):
        lines.append(f"There is no baseline, as the starter is invalid: {baseline.remark}")
    if checked.head_start:
        start = checked.head_start[0]
        lines.append(f"Agents start from the best of {start.run}, which scores {start.score:.6g}.")
    lines += remarks(ready, baseline)
    if ready.task.repository:
        names = ready.protected_names
        named = ", ".join(names[:_NAMES_SHOWN] + ["…"] * (len(names) > _NAMES_SHOWN))
        count = counted(len(ready.protected_files), "file")
        lines.append(f"Protected: {count}: {named}." if names else "No files are protected.")
        lines.append(
            "Agents get the files as they are now, uncommitted ones too, but no ignored ones and "
            "no uncommitted secrets."
        )
    warnings = [*cautions(ready, baseline), *checked.shortages]
    return [(False, line) for line in lines] + [(True, line) for line in warnings]
