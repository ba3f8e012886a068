"""How many tests ran and how many were skipped, read from what their runners print."""

import re
from dataclasses import dataclass

from teamrace.verifiers.same_work.record import Counts

UNKNOWN_RUNNER = "other"
GO_NAMES_ITS_TESTS = 'export GOFLAGS="$GOFLAGS -test.v"; '
"""This goes before a check. Without it, `go test` prints "ok" even if no test ran."""

_GO_PROGRESS = re.compile(r"^ *(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): ).*\n", re.MULTILINE)
_NUMBER = r"(?<![\d.])(\d{1,9})"
_LONGEST_LINE = 300


@dataclass(frozen=True)
class _Runner:
    """Patterns for the lines that tell of tests, and for the counts within those lines.

    A match adds the number in its group, or 1 if it has no group.
    """

    name: str
    lines: str
    ran: str
    skipped: str
    ran_includes_skipped: bool = False


_RUNNERS = (
    _Runner(
        "pytest",
        r"^(=+ )?\d+ [a-z ]+(, \d+ [a-z ]+)* in \d[\d.]*s\b",
        rf"{_NUMBER} (?:passed|failed|xpassed)",
        rf"{_NUMBER} (?:skipped|xfailed)",
    ),
    # With -qq, pytest prints nothing but a mark for each test.
    _Runner("pytest -qq", r"^[.sxXFE]+ +\[ *\d+%\]$", r"[.XF]", r"[sx]"),
    _Runner(
        "unittest",
        r"^Ran \d+ tests? in |^(OK|FAILED) \(.*=\d+\)$",
        rf"Ran {_NUMBER}",
        rf"(?:skipped|expected failures)={_NUMBER}",
        ran_includes_skipped=True,
    ),
    _Runner(
        "cargo test",
        r"^test result: \w+\. \d+ passed|^ +Summary \[.*\] \d+ tests? run:",
        rf"{_NUMBER} (?:passed|failed|measured)",
        rf"{_NUMBER} (?:ignored|skipped)",
    ),
    _Runner("go test", r"^ *--- (PASS|FAIL|SKIP): ", r"--- (?:PASS|FAIL): ", r"--- SKIP: "),
    _Runner(
        "jest or vitest",
        r"^ *Tests:? +\d+ (passed|failed|skipped|todo)",
        rf"{_NUMBER} (?:passed|failed)",
        rf"{_NUMBER} skipped",
    ),
    _Runner(
        "mocha",
        r"^ +\d+ (passing \(|failing$|pending$)",
        rf"{_NUMBER} (?:passing|failing)",
        rf"{_NUMBER} pending",
    ),
    _Runner(
        "node --test",
        r"^[#\u2139] (pass|fail|skipped|skip) +\d+$",
        rf"(?:pass|fail) +{_NUMBER}",
        rf"(?:skipped|skip) +{_NUMBER}",
    ),
    _Runner(
        "ctest",
        r"^ *\d+/\d+ Test +#\d+: ",
        r"(?: Passed|\*\*\*Failed) +[\d.]+ sec",
        r"\*\*\*(?:Skipped|Not Run)",
    ),
    _Runner(
        "JUnit",
        r"^(\[\w+\] )?Tests run: \d+, +Failures: \d+(, Errors: \d+, Skipped: \d+)?$"
        r"|^OK \(\d+ tests?\)$",
        rf"(?:Tests run: |OK \(){_NUMBER}",
        rf"Skipped: {_NUMBER}",
        ran_includes_skipped=True,
    ),
    _Runner(
        "JUnit's console",
        r"^\[ +\d+ tests \w+ +\]$",
        rf"{_NUMBER} tests (?:successful|failed)",
        rf"{_NUMBER} tests (?:skipped|aborted)",
    ),
    _Runner(
        "GoogleTest",
        r"^\[ +(PASSED|SKIPPED) +\] \d+ tests?\b",
        rf"PASSED +\] {_NUMBER}",
        rf"SKIPPED +\] {_NUMBER}",
    ),
    _Runner(
        UNKNOWN_RUNNER,
        r"(?i)\b(ok|pass|passed|skip|skipped|tests?|checks?|examples?|assertions?)\b|[✓✔]",
        rf"(?i){_NUMBER}(?:/\d+)? (?:passed|(?:test|check|example|assertion)s?\b)"
        rf"|passed[:=] *{_NUMBER}|^\W*(?:ok|pass|passed)\b(?![:=] *\d)|\b(?:ok|pass|passed)$|[✓✔]",
        rf"(?i){_NUMBER} skipped|skipped[:=] *{_NUMBER}|^\W*skip(?:ped)?\b|# skip\b",
    ),
)


def count_tests(lines: list[str]) -> dict[str, Counts]:
    """The counts of each runner that printed any. `lines` have no colour codes."""
    short = [line for line in lines if len(line) <= _LONGEST_LINE]
    found = {}
    for runner in _RUNNERS:
        told = list(filter(re.compile(runner.lines).search, short))
        ran = _total(runner.ran, told)
        skipped = _total(runner.skipped, told)
        if runner.ran_includes_skipped:
            ran -= skipped
        if ran or skipped:
            found[runner.name] = Counts(ran=ran, skipped=skipped)
    return found


def trusted(counts: dict[str, Counts], *, may_guess: bool) -> dict[str, Counts]:
    """One count for each test. Words such as "ok" are counted only if no known runner ran."""
    known = {name: each for name, each in counts.items() if name != UNKNOWN_RUNNER}
    if "pytest" in known:
        known.pop("pytest -qq", None)
    return known or (counts if may_guess else {})


def without_go_progress(output: str) -> str:
    """The lines that `GO_NAMES_ITS_TESTS` adds would bury a failure."""
    return _GO_PROGRESS.sub("", output)


def _total(pattern: str, lines: list[str]) -> int:
    matches = (match for line in lines for match in re.finditer(pattern, line))
    return sum(int(match[match.lastindex]) if match.lastindex else 1 for match in matches)
