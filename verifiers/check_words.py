"""Checks and peak memory in words, for a result, a verdict or a pull request."""

from collections.abc import Iterable

from teamrace.verifiers.checks import Check, Kind, State

NAMES: dict[Kind, str] = {
    "right_code": "the patched code is what ran",
    "protected_measure": "the measure is unchanged",
    "check_command": "the check command",
    "tests": "as many tests ran",
    "whole_run": "no early exit",
    "score_shape": "the score is printed as before",
    "clock": "the time is real",
    "same": "the same output",
    "require": "the limit",
    "unseen": "the unseen benchmark",
    "review": "the model's review",
    "scorer_apart": "keeping the scorer apart from the answer",
}
HEADINGS: dict[State, str] = {
    "failed": "Checks failed",
    "passed": "Checks passed",
    "not_possible": "Checks not possible",
}
MEGABYTE = 1 << 20


def describe_check(check: Check) -> str:
    name = NAMES[check.kind]
    return f"{name} ({check.detail})" if check.detail else name


def checks_by_heading(checks: Iterable[Check]) -> dict[str, list[str]]:
    """The checks under their headings, each in the order of `NAMES`. No list is empty."""
    ordered = sorted(checks, key=lambda check: [*NAMES].index(check.kind))
    lists = {
        heading: [describe_check(check) for check in ordered if check.state == state]
        for state, heading in HEADINGS.items()
    }
    return {heading: lines for heading, lines in lists.items() if lines}


def check_sentences(checks: Iterable[Check]) -> list[str]:
    lists = checks_by_heading(checks)
    return [f"{heading}: {'; '.join(lines)}." for heading, lines in lists.items()]


def megabytes(count: int) -> float | None:
    """None stands for a command whose memory was not measured."""
    return round(count / MEGABYTE, 1) if count else None


def memory_sentence(before: int, after: int) -> str:
    """It is empty if either was not measured."""
    if not (before and after):
        return ""
    return f"Peak memory: {before / MEGABYTE:,.0f} MB before, {after / MEGABYTE:,.0f} MB after."


def evidence_as_json(checks: Iterable[Check], before: int, after: int) -> dict[str, object]:
    """`before` and `after` are the bytes of peak memory."""
    return {
        "checks": [check.model_dump() for check in checks],
        "peak_memory_mb": {"before": megabytes(before), "after": megabytes(after)},
    }
