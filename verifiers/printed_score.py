"""The score in what a command printed: a named value, or else its last number."""

import json
import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.score_units import converted, unit_after
from teamrace.verifiers.verdict import Outcome, Verdict, ruling

if TYPE_CHECKING:
    from teamrace.verifiers.sandbox.supervised import CommandResult

MOST_VALUES = 12

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d+(?:[.,_]\d+)*(?:\.(?=e[-+]?\d))?|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|infinity)\b)",
    re.IGNORECASE | re.ASCII,
)
_NAME = re.compile(
    r"""(?<![\w.@/-])([^\W\d][\w.@/-]*(?: [^\W\d][\w.@/-]*){0,3})["']? *[:=][ \t]*["']?$"""
)
_WORD = re.compile(r"([^\W\d][\w.@/-]*)\W*$")
_CLOCK_TIME = re.compile(r"(?:(\d+)h *)?(\d+)m *(\d+(?:\.\d+)?)s\b")
_SCORE_WORDS = {"score", "metric", "result", "objective", "fitness"}
_BOOKKEEPING = {"n", "seed", "depth", "iterations", "runs", "step", "steps", "epoch", "pid", "std"}
_TAIL, _BEFORE = 65_536, 100


class Reading(BaseModel):
    """Which number was taken, so that later output can be held against it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    value: float
    label: str = ""
    """The word just before the number, on its line."""
    unit: str = ""
    line: str = ""


@dataclass(frozen=True)
class _Number:
    text: str
    before: str
    after: str
    """The rest of its line, on either side."""

    @property
    def name(self) -> str:
        """It has one only in the forms `name: value` and `name=value`."""
        found = _NAME.search(self.before)
        return found[1] if found else ""

    @property
    def label(self) -> str:
        found = _WORD.search(self.before)
        return found[1].lower() if found else ""

    @property
    def reading(self) -> Reading:
        line = storable(shorten(f"{self.before}{self.text}{self.after}".strip(), 200))
        if clock := _CLOCK_TIME.match(self.text + self.after):
            hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            value, unit = 3600 * hours + 60 * minutes + seconds, "s"
        else:
            value, unit = _value_of(self.text), unit_after(self.after)
        return Reading(value=value, label=self.label, unit=unit, line=line)


@dataclass
class ScoreReader:
    metric: str | None = None
    baseline: Reading | None = None
    """Every score is in this one's unit, and must come from a line like it."""
    is_trusted: bool = False
    """Whether the output is the task's own, whose wording may differ from answer to answer."""

    def needs_baseline_for(self, printed: bytes) -> bool:
        numbers = _numbers(printed)
        return not self.baseline and any(unit_after(number.after) for number in numbers)

    def verdict(
        self,
        result: "CommandResult",
        who: str,
        *,
        is_baseline: bool = False,
        otherwise: Outcome = "invalid",
    ) -> Verdict:
        """`who` names the command in the feedback. Without a score, the outcome is `otherwise`."""
        try:
            reading, values = self.read(result.stdout)
        except ValueError as error:
            return ruling(otherwise, f"{who} {error}.\n{result.output}")
        self.baseline = self.baseline or (reading if is_baseline else None)
        verdict = ruling("valid", result.output, reading.value)
        return verdict.model_copy(update={"values": values, "reading": reading.model_dump()})

    def read(self, printed: bytes) -> tuple[Reading, dict[str, float]]:
        """Return the score and the other named values. A ValueError completes "The command …"."""
        if not (numbers := _numbers(printed)):
            raise ValueError("printed no number on stdout")
        chosen = _named(numbers, self.metric) if self.metric else _last(numbers)
        reading = chosen.reading
        if usual := self.baseline:
            if not self.metric and reading.label != usual.label:
                has_usual = any(number.label == usual.label for number in numbers)
                if not self.is_trusted or (has_usual and usual.label):
                    raise ValueError(
                        f'ended with "{reading.line}", which is not like "{usual.line}", '
                        "the line that gave the baseline. The score must be printed last"
                    )
            value = converted(reading.value, reading.unit, usual.unit)
            reading = reading.model_copy(update={"value": value, "unit": usual.unit})
        values = _named_values(numbers)
        values.pop(chosen.name, None)
        return reading, dict([*values.items()][-MOST_VALUES:])


def _numbers(printed: bytes) -> list[_Number]:
    text = _COLOUR.sub("", printed[-_TAIL:].decode(errors="replace")).replace("\u2212", "-")
    numbers = []
    for line in text.splitlines():
        if line.lstrip().startswith(("{", "[")):  # In JSON, a comma never groups digits.
            line = re.sub(r",(?=\S)", ", ", line) if _is_json(line) else line
        for found in _NUMBER.finditer(line):
            before = line[max(0, found.start() - _BEFORE) : found.start()]
            numbers.append(_Number(found[0], before, line[found.end() :][:_BEFORE]))
    return numbers


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _named(numbers: list[_Number], metric: str) -> _Number:
    """The last with that name. Failing that, the last whose name ends in those words."""
    wanted, names = metric.strip().lower(), [number.name.lower() for number in numbers]
    for is_it in (wanted.__eq__, lambda name: name.endswith(f" {wanted}")):
        if found := [number for number, name in zip(numbers, names, strict=True) if is_it(name)]:
            return found[-1]
    known = shorten(", ".join(_named_values(numbers)), 200) or "none"
    raise ValueError(f'printed no "{metric}: NUMBER" or "{metric}=NUMBER". The names are: {known}')


def _last(numbers: list[_Number]) -> _Number:
    last = numbers[-1]
    if reason := _why_not_the_score(last, numbers[:-1]):
        found = ", ".join(f"{each.name}={each.text}".lstrip("=") for each in numbers[-8:])
        named = [each.name for each in numbers if each.name and each is not last]
        likely = next((name for name in named if name.lower() in _SCORE_WORDS), None)
        fix = "Print it as NAME: VALUE, and give --metric NAME"
        if named:
            fix = f"Name the score, as in --metric {(likely or named[-1]).split()[-1]}"
        raise ValueError(f"printed {last.text} last, but {reason}. It printed: {found}. {fix}")
    return last


def _why_not_the_score(last: _Number, earlier: list[_Number]) -> str:
    """A person would not take the last number for the score in these cases."""
    before, label = last.before, last.label
    if re.search(r"(±|\+/-|\+-|\+/|\\pm) *$", before) or (before[-1:], last.text[0]) == ("+", "-"):
        return "that is a margin of error"
    if re.search(r"\d *(/|of|out of) *$", before):
        return "that is the total of a fraction"
    if re.search(r"(?<![\d.])\d{1,2}:$|\d{4}-\d\d-$|\d:\d\d[,.]$", before):
        return "that is part of a time or a date"
    if label in _SCORE_WORDS:
        return ""
    if re.search(r"\d.*[(\[][^)\]]*$", before) and not re.match(r"\s*\[[\d/ :.%-]*$", before):
        return "that is an aside in brackets"
    if any(each.name.lower().split()[-1:] == ["score"] for each in earlier[-50:]):
        return "an earlier number is called the score"
    if (
        label in _BOOKKEEPING
        and last.name
        and any(each.name != last.name for each in earlier[-50:] if each.name)
    ):
        return f"{label} is unlikely to be the score"
    return ""


def _named_values(numbers: list[_Number]) -> dict[str, float]:
    values = {}
    for number in numbers[-200:]:
        try:
            if name := storable(shorten(number.name, 40)):
                values[name] = number.reading.value
        except ValueError:
            continue
    return values


def _value_of(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError(
            f"printed {text}, which could mean several numbers. Print the score with "
            "no separator but a decimal point"
        ) from None
    if not math.isfinite(number):
        raise ValueError(f"printed {text}, which is not a finite number")
    return number
