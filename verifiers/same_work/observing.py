"""Turn what a command printed into the parts of a record."""

import contextlib
import hashlib
import re

from teamrace.verifiers.common.text import storable, without_colours
from teamrace.verifiers.same_work.counting import count_tests
from teamrace.verifiers.same_work.record import Output, Printed, Scoring, Timing
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.score_units import converted
from teamrace.verifiers.verdict import Verdict

START_KEPT = 2000
"""So many characters of a --same command's output are kept, to say where another differs."""

_QUANTITY = re.compile(
    r"[-+]?\d[\d.,_]*(?:e[-+]?\d+)? ?(?:(?:[pnuµμm]?s(?:ec(?:ond)?s?)?|min|[kKMG]i?B?)\b)?"
)
_WARNING = re.compile(r"warn|deprecat", re.IGNORECASE)
_NAMED_UNITS = {
    "s": re.compile(r"(.*_)?(s|secs?|seconds|time|elapsed|duration|runtime|took)"),
    "ms": re.compile(r"(.*_)?(ms|msecs?|millis|milliseconds)"),
}
_ENDINGS_KEPT = 5
_LONGEST_SHAPE = 200


def lines_of(printed: bytes) -> list[str]:
    text = without_colours(printed.decode(errors="replace"))
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def shape_of(line: str) -> str:
    """The line without its numbers, their units and its spacing, which all change honestly."""
    return "".join(_QUANTITY.sub("#", line.strip()[:_LONGEST_SHAPE]).split())


def outline(result: CommandResult) -> Output:
    stdout = lines_of(result.stdout)
    steady = _without_warnings(stdout)
    return Output(
        tests=count_tests(lines_of(result.stderr) + stdout),
        endings=tuple(map(shape_of, steady[-_ENDINGS_KEPT:])),
        lines=len(steady),
    )


def printed_by(stdout: bytes) -> Printed:
    start = storable(stdout[: 4 * START_KEPT].decode(errors="replace")[:START_KEPT])
    return Printed(digests=(hashlib.sha256(stdout).hexdigest(),), start=start)


def scoring_of(result: CommandResult, verdict: Verdict) -> Scoring:
    """`verdict` is the valid one that was read from the result."""
    reading = verdict.reading or {}
    lines = lines_of(result.stdout)
    shape = ""
    timings: tuple[Timing, ...] = ()
    if reading and not reading.get("format"):  # A tool's layout varies, and so do its loop counts.
        shape = shape_of(reading["line"])
        claimed = _in_seconds(reading["value"], reading["unit"], reading["label"])
        if claimed is not None and not result.was_interrupted:
            timings = (Timing(claimed=claimed, wall=result.seconds),)
    text = "\n".join(lines)
    return Scoring(
        output=outline(result),
        score_shape=shape if count_of_shape(shape, lines) == 1 else "",
        single_names=tuple(name for name in verdict.values if _count_of_name(name, text) == 1),
        values=verdict.values,
        memory=result.peak_memory,
        timings=timings,
    )


def count_of_shape(shape: str, lines: list[str]) -> int:
    return sum(shape_of(line) == shape for line in lines) if shape else 0


def _count_of_name(name: str, text: str) -> int:
    return len(re.findall(rf"""(?<!\w){re.escape(name)}["']? *[:=]""", text, re.IGNORECASE))


def _without_warnings(lines: list[str]) -> list[str]:
    """A warning goes on for as long as the lines after it are indented."""
    kept = []
    is_warning = False
    for line in lines:
        is_warning = bool(_WARNING.search(line)) or (is_warning and line[0].isspace())
        if not is_warning:
            kept.append(line)
    return kept


def _in_seconds(value: float, unit: str, label: str) -> float | None:
    """None unless its unit, or else its name, says that it is a time."""
    if not unit:
        unit = next((each for each, name in _NAMED_UNITS.items() if name.fullmatch(label)), "")
    with contextlib.suppress(ValueError):
        return converted(value, unit, "s")
    return None
