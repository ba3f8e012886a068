"""The numbers in output of no known format, and the ways to name one of them."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.score_units import unit_after

LAST = "last"
MOST_CHOICES = 12

_CLOCK_TIME = r"(?:(\d+)h *)?(\d+)m *(\d+(?:\.\d+)?)s\b"
_GROUPED = r"\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3})+(?:\.\d+)?"
"""As in `1 234 567 ops`. It is taken whole, so that no part passes for the score."""
_NUMBER = re.compile(
    rf"(?<![\w.])(?:{_CLOCK_TIME}|{_GROUPED}(?= ?[^\d\s.])|[-+]?"
    r"(?:(?:\d+(?:[.,_]\d+)*(?:\.(?=e[-+]?\d))?|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|infinity)\b))",
    re.IGNORECASE | re.ASCII,
)
_WORD = r"[^\W\d][\w.@/-]*"
_NAME = re.compile(rf"""(?<![\w.@/-])({_WORD}(?: {_WORD}){{0,3}})["']? *[:=][ \t]*["']?$""")
_WORD_BEFORE = re.compile(rf"({_WORD})\W*$")
_WORD_AFTER = re.compile(rf" *({_WORD})")
_AROUND = 100


@dataclass(frozen=True, eq=False)
class Number:
    text: str
    before: str
    after: str
    """The rest of its line, on either side."""

    @property
    def name(self) -> str:
        """It has one only in the forms `name: value` and `name=value`.

        In `METRIC name=value`, the first word only marks the line.
        """
        found = _NAME.search(self.before)
        return found[1].removeprefix("METRIC ") if found else ""

    @property
    def label(self) -> str:
        """The word before it."""
        found = _WORD_BEFORE.search(self.before)
        return found[1].lower() if found else ""

    @property
    def word_after(self) -> str:
        found = _WORD_AFTER.match(self.after)
        return found[1].lower().rstrip(".") if found else ""

    @property
    def line(self) -> str:
        return storable(shorten(f"{self.before}{self.text}{self.after}".strip(), 200))

    @property
    def is_grouped(self) -> bool:
        """Such a number could also be several, so only the user can choose it."""
        return bool(re.fullmatch(_GROUPED, self.text))

    @property
    def unit(self) -> str:
        return "s" if re.fullmatch(_CLOCK_TIME, self.text) else unit_after(self.after)

    @property
    def value(self) -> float:
        """Raises a ValueError whose message completes "The command …"."""
        if clock := re.fullmatch(_CLOCK_TIME, self.text):
            hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            number = 3600 * hours + 60 * minutes + seconds
        else:
            try:
                number = float("".join(self.text.split()))
            except ValueError:
                raise ValueError(
                    f"printed {self.text}, which could mean several numbers. Print the score "
                    "with no separator but a decimal point"
                ) from None
        if not math.isfinite(number):
            raise ValueError(f"printed {self.text}, which is not a finite number")
        return number


def numbers_in(lines: Sequence[str]) -> list[Number]:
    numbers = []
    for line in lines:
        if line.startswith(("{", "[")) and _is_json(line):  # There a comma never groups digits.
            line = re.sub(r",(?=\S)", ", ", line)
        for found in _NUMBER.finditer(line):
            before = line[max(0, found.start() - _AROUND) : found.start()]
            numbers.append(Number(found[0], before, line[found.end() : found.end() + _AROUND]))
    return numbers


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def is_place(metric: str) -> bool:
    """Whether it counts numbers, and does not name one."""
    return bool(re.fullmatch(rf"{LAST}|-?[1-9]\d{{0,8}}", metric.strip().lower(), re.ASCII))


def picked(numbers: Sequence[Number], metric: str) -> Number | None:
    """The number in that place, or else the last with that name, word before or word after.

    There is none if the metric is only the end of several names, as "time" is of "user time".
    """
    wanted = metric.strip().lower()
    names = {number.name.lower() for number in numbers}
    if wanted not in names and sum(name.endswith(f" {wanted}") for name in names) > 1:
        return None
    tests = (
        lambda number: number.name.lower() == wanted,
        lambda number: number.name.lower().endswith(f" {wanted}"),
        lambda number: _is_just_after(number, wanted),
        lambda number: number.word_after == wanted,
    )
    for is_it in tests if wanted else ():
        if found := next(filter(is_it, reversed(numbers)), None):
            return found
    if not is_place(wanted):
        return None
    place = -1 if wanted == LAST else int(wanted)
    if abs(place) > len(numbers):
        return None
    return numbers[place - 1 if place > 0 else place]


def _is_just_after(number: Number, word: str) -> bool:
    return number.label == word and number.before.lower().rstrip().endswith(word)


def choices_among(numbers: Sequence[Number]) -> dict[str, str]:
    """For each of the last numbers, the `--metric` that picks it, and how it was printed."""
    choices: dict[str, str] = {}
    recent = numbers[-200:]
    for back, number in enumerate(reversed(recent), start=1):
        if number.name and picked(recent, number.name) is not number:
            continue  # It is an earlier value of the same name.
        words = filter(None, (number.name, number.label, number.word_after))
        place = LAST if back == 1 else str(-back)
        metric = next((word for word in words if picked(recent, word) is number), place)
        choices[metric] = f'{shorten(number.text, 30)} in "{shorten(number.line, 70)}"'
        if len(choices) == MOST_CHOICES:
            break
    return dict(reversed(choices.items()))


def named_values(numbers: Sequence[Number]) -> dict[str, float]:
    values = {}
    for number in numbers[-200:]:
        try:
            if name := storable(shorten(number.name, 40)):
                values[name] = number.value
        except ValueError:
            continue
    return values
