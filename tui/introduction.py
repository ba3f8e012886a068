"""What a user is shown of a task before its race."""

from teamrace.engine.client.checked_task import CheckedTask
from teamrace.tasks.preparing.check import cautions, describe, remarks


def introduction(checked: CheckedTask) -> list[tuple[bool, str]]:
    """Each line with whether it is a caution."""
    ready, baseline = checked.ready, checked.baseline
    lines = [f"Baseline: {describe(baseline, ready)}."] if baseline.scores else []
    if not baseline.scores and ready.task.example("starter"):
        lines.append(f"There is no baseline, as the starter is invalid: {baseline.remark}")
    if checked.head_start and checked.inheritance:
        source = checked.inheritance.parent.source
        lines.append(f"Agents start from {source}, which scores {checked.head_start[0].score:.6g}.")
    if checked.found:
        lines.insert(0, checked.found)
    lines += remarks(ready, baseline)
    lines += ready.notes()
    warnings = [*cautions(ready, baseline), *checked.shortages]
    if checked.inheritance and checked.inheritance.doubt:
        warnings.append(checked.inheritance.doubt)
    return [(False, line) for line in lines] + [(True, line) for line in warnings]
