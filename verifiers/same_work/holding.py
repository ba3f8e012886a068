"""Hold what a patch's commands did against the baseline's record. Nothing here runs anything.

Each rule errs towards the patch: only what never varied on the baseline is held against it.
"""

import difflib
import itertools
from collections.abc import Iterable, Mapping

from teamrace.verifiers.check_words import MEGABYTE
from teamrace.verifiers.checks import Check, Kind, failed, not_possible, passed
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.same_work.counting import trusted
from teamrace.verifiers.same_work.observing import START_KEPT, count_of_shape
from teamrace.verifiers.same_work.record import (
    Counts,
    Output,
    Preparation,
    Printed,
    Record,
    Scoring,
    Scripts,
)

_CHECK = "the check"
_FAULTS: dict[Kind, str] = {
    "tests": "It does not run all the tests that the untouched repository runs",
    "whole_run": "It exits early",
    "score_shape": "It prints the score in another shape",
    "clock": "It claims a time that cannot be right",
    "same": "It changes output that must stay the same",
    "require": "It breaks a limit",
}
_NO_TESTS = Counts(ran=0, skipped=0)
_LEAST_LIKENESS = 0.6
"""A last line that is this much like the baseline's was reworded, and is not missing."""


def fault_of(checks: Iterable[Check]) -> str:
    """What an agent is told of the checks that its patch failed."""
    faults = (check for check in checks if check.state == "failed")
    return " ".join(f"{_FAULTS[check.kind]}: {check.detail}." for check in faults)


def describe_record(record: Record) -> str:
    """What a user is told of the record before a race."""
    facts = []
    if record.preparation and record.preparation.check:
        counts = trusted(record.preparation.check.tests, may_guess=True).values()
        ran = sum(each.ran for each in counts if each.skipped is not None)
        if ran:
            facts.append(f"Its check runs {ran:,} {'test' if ran == 1 else 'tests'}.")
        else:
            facts.append("Its check prints no steady count of tests, so none can be required.")
    if record.scoring:
        facts.append(f"Its peak memory is {record.scoring.memory / MEGABYTE:,.0f} MB.")
    return " ".join(["Each patch must do the baseline's work.", *facts])


def hold_preparation(usual: Preparation, seen: Preparation) -> list[Check]:
    checks = []
    if usual.check and seen.check:
        tests = _hold_tests(trusted(usual.check.tests, may_guess=True), seen.check.tests)
        checks.append(tests or not_possible("tests", "the check prints no count"))
        ending = _hold_scripts(usual.check_scripts, seen.check_scripts)
        if not ending and trusted(usual.check.tests, may_guess=False):
            ending = passed("whole_run", _CHECK) if seen.check.tests else _stops_short(_CHECK)
        checks.append(ending or _hold_ending(_CHECK, usual.check, seen.check))
    if ending := _hold_scripts(usual.scoring_scripts, seen.scoring_scripts):
        checks.append(ending)
    checks += [
        _hold_same(command, usual.same[command], seen.same[command]) for command in seen.same
    ]
    return checks


def hold_scoring(
    record: Record, seen: Scoring, reading: Mapping[str, object] | None, lines: list[str]
) -> list[Check]:
    """`reading` is None if teamrace timed the command. `lines` are those of its stdout."""
    assert record.preparation
    assert record.scoring
    usual = record.scoring
    checks = []
    if reading:
        checks.append(_hold_score_shape(usual, seen, lines, is_tool=bool(reading.get("format"))))
    elif not record.preparation.scoring_scripts:  # A script's last line says more than its output.
        checks.append(_hold_ending("the timed command", usual.output, seen.output))
    # Benchmark tools call ordinary tests skipped, so only those that ran are held.
    known = trusted(usual.output.tests, may_guess=False)
    only_ran = {name: Counts(ran=each.ran, skipped=None) for name, each in known.items()}
    tests = _hold_tests(only_ran, seen.output.tests)
    if tests and tests.state == "failed":
        checks.append(failed("tests", f"in the scoring command, {tests.detail}"))
    return checks


def joined(checks: Iterable[Check]) -> tuple[Check, ...]:
    """Make one check of those that say that each command ran to its end."""
    found = list(checks)
    ends = [each for each in found if (each.kind, each.state) == ("whole_run", "passed")]
    others = tuple(each for each in found if each not in ends)
    if not ends:
        return others
    return (*others, passed("whole_run", " and ".join(each.detail for each in ends)))


def first_difference(usual: Printed, seen: Printed) -> str:
    pairs = itertools.zip_longest(usual.start.split("\n"), seen.start.split("\n"), fillvalue="")
    for number, (before, after) in enumerate(pairs, start=1):
        if before != after:
            letters = enumerate(itertools.zip_longest(before, after))
            start = max(0, next(n for n, (one, other) in letters if one != other) - 20)
            was, now = (shorten(line[start:], 40) for line in (before, after))
            return f"line {number} has {now!r} in place of {was!r}"
    if usual.start != seen.start:
        return "its blank lines at the end differ"
    return f"it differs after the first {START_KEPT:,} characters"


def _hold_tests(usual: dict[str, Counts], seen: dict[str, Counts]) -> Check | None:
    for runner, before in usual.items():
        after = seen.get(runner, _NO_TESTS)
        if after.ran < before.ran:
            return failed("tests", f"fewer tests ran, {after.ran:,} in place of {before.ran:,}")
        if before.skipped is not None and (after.skipped or 0) > before.skipped:
            detail = f"more tests were skipped, {after.skipped:,} in place of {before.skipped:,}"
            return failed("tests", detail)
    if any(each.skipped is None and each.ran <= 1 for each in usual.values()):
        return not_possible("tests", "their number varies on the baseline")
    if not any(each.ran for each in usual.values()):
        return None
    return passed("tests", f"{sum(seen.get(runner, _NO_TESTS).ran for runner in usual):,}")


def _hold_scripts(usual: Scripts, seen: Scripts) -> Check | None:
    if cut := [script for script in usual if script not in seen]:
        return failed("whole_run", f"{cut[0]} did not reach its last line")
    return passed("whole_run", " and ".join(usual)) if usual else None


def _hold_ending(who: str, usual: Output, seen: Output) -> Check:
    """It stopped short if it printed fewer lines, and none near its end is the usual last one."""
    if not usual.endings:
        return not_possible("whole_run", f"{who} prints nothing that shows its end")
    *earlier, last = usual.endings
    new = [shape for shape in seen.endings if shape == last or shape not in earlier]
    if difflib.get_close_matches(last, new, cutoff=_LEAST_LIKENESS) or seen.lines >= usual.lines:
        return passed("whole_run", who)
    return _stops_short(who)


def _stops_short(who: str) -> Check:
    return failed("whole_run", f"{who} stops before the last line that it always printed")


def _hold_same(command: str, usual: Printed, seen: Printed) -> Check:
    name = shorten(command, 60)
    if seen.digests[0] in usual.digests:
        return passed("same", name)
    return failed("same", f"from `{name}`, {first_difference(usual, seen)}")


def _hold_score_shape(usual: Scoring, seen: Scoring, lines: list[str], *, is_tool: bool) -> Check:
    """The reader of scores has already held its name and unit, or a tool's list of benchmarks."""
    if is_tool:
        return passed("score_shape")
    if not usual.score_shape:
        return not_possible("score_shape", "the baseline has no single line for its score")
    count = count_of_shape(usual.score_shape, lines)
    if count > 1:
        return failed("score_shape", f"{count} lines look like the score's, where there was one")
    if count and seen.score_shape != usual.score_shape:
        return failed("score_shape", "another line is read in place of the score's own")
    return passed("score_shape")
