"""The score in what a command printed: a benchmark tool's result, or the number that was meant."""

import math
import re
import shlex
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

from teamrace.verifiers.benchmark_formats import Benchmark, benchmarks_in
from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.printed_numbers import (
    LAST,
    MOST_CHOICES,
    Number,
    choices_among,
    is_place,
    named_values,
    numbers_in,
    picked,
)
from teamrace.verifiers.score_units import converted, is_time
from teamrace.verifiers.verdict import Outcome, Verdict, ruling

if TYPE_CHECKING:
    from teamrace.verifiers.sandbox.supervised import CommandResult

MOST_VALUES = 12
MOST_BENCHMARKS = 50
"""How many are shown beside the score. All of them count."""
MEAN = "geomean"
"""The metric that stands for all of a tool's benchmarks."""

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LINE_NUMBER = re.compile(r"(step|epoch|iteration) +", re.IGNORECASE)
_ANNOUNCED = re.compile(r"(score *[:=]? *|METRIC \S+=)?", re.IGNORECASE)
_NUMBERS_TAIL = 65_536
_BENCHMARKS_TAIL = 4 << 20
_LONGEST_ROW = 500

Values = dict[str, float]


class Reading(BaseModel):
    """Which number was taken, so that later output can be held against it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    value: float
    label: str = ""
    """The word just before the number, on its line."""
    unit: str = ""
    line: str = ""
    subject: str = ""
    """What the number is, as in "the time of test_parse". It is empty in runs of an earlier
    release, whose score is the last number unless they have a metric."""
    format: str = ""
    """The benchmark tool that printed it, if it is a known one."""
    benchmarks: dict[str, int] = {}
    """How many results the tool printed for each."""

    @property
    def goal(self) -> Literal["min", "max"] | None:
        """Only a benchmark tool's unit says which way is better."""
        if not self.format:
            return None
        return "min" if is_time(self.unit) else "max"


class UnclearScoreError(ValueError):
    """Nothing says which number is the score. Each choice is a metric, with what it would pick."""

    def __init__(self, cause: str, choices: dict[str, str]) -> None:
        rows = (f"\n  --metric {shlex.quote(name)}: {text}" for name, text in choices.items())
        super().__init__(f"{cause}. The choices are:{''.join(rows)}")
        self.choices = choices


@dataclass
class ScoreReader:
    metric: str | None = None
    baseline: Reading | None = None
    """Every score is in this one's unit, and must be printed as it was."""
    is_trusted: bool = False
    """Whether the output is the task's own, whose wording may differ from answer to answer."""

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
        except UnclearScoreError as error:
            outcome = otherwise if self.is_trusted else "failure"
            return ruling(outcome, f"{who} {error}").model_copy(update={"choices": error.choices})
        except ValueError as error:
            return ruling(otherwise, f"{who} {error}.\n{result.output}")
        self.baseline = self.baseline or (reading if is_baseline else None)
        verdict = ruling("valid", result.output, reading.value)
        return verdict.model_copy(update={"values": values, "reading": reading.model_dump()})

    def read(self, printed: bytes) -> tuple[Reading, Values]:
        """Return the score and the other values. A ValueError completes "The command …"."""
        usual = self.baseline
        numbers = numbers_in(_lines(printed, _NUMBERS_TAIL))
        if usual and not usual.format:
            return self._read_number(numbers, self._like_the_baseline(numbers, usual))
        rows = [row for row in _lines(printed, _BENCHMARKS_TAIL) if len(row) <= _LONGEST_ROW]
        tool, benchmarks = benchmarks_in(rows)
        if usual:
            _require_same(benchmarks, usual)
        elif number := self._first_choice(numbers, tool, benchmarks):
            return self._read_number(numbers, number)
        return self._read_benchmarks(tool, benchmarks)

    def _first_choice(
        self, numbers: list[Number], tool: str, benchmarks: list[Benchmark]
    ) -> Number | None:
        """With no baseline to go by, return the number that is meant, or None for the tool's."""
        _require_some(numbers or benchmarks)
        if self.metric:
            if tool and _chosen(benchmarks, self.metric):
                return None
            if number := picked(numbers, self.metric):
                return number
            cause = f'printed no one number that is called "{self.metric}"'
        elif tool and not (numbers and _is_announced(numbers[-1])):
            return None
        elif number := self._plain_score(numbers):
            return number
        else:
            cause = "printed several numbers, and nothing says which is the score"
        choices = _tool_choices(tool, benchmarks)
        if not tool:
            choices = choices_among(numbers)
        elif numbers and _is_announced(numbers[-1]):
            choices |= choices_among(numbers[-1:])
        raise UnclearScoreError(cause, choices)

    def _like_the_baseline(self, numbers: list[Number], usual: Reading) -> Number:
        _require_some(numbers)
        metric = self.metric or (None if usual.subject else LAST)
        number = picked(numbers, metric) if metric else self._plain_score(numbers)
        if metric and not (number or usual.subject):  # An earlier release took the last such name.
            number = next((n for n in reversed(numbers) if n.label == usual.label), None)
        if metric and not is_place(metric):
            if not number:
                raise ValueError(f'printed no one "{metric}", as in "{usual.line}" of the baseline')
            return number
        alike = [each for each in numbers if usual.label and each.label == usual.label]
        if not metric and not number and self.is_trusted and len(alike) == 1:
            return alike[0]
        if not number:
            raise ValueError(
                f'printed other numbers than the baseline, whose score was in "{usual.line}". '
                "It is unclear which is the score, so print only what the baseline does"
            )
        if number.label != usual.label and (alike or not self.is_trusted):
            raise ValueError(
                f'printed "{number.line}" where the baseline printed its score, "{usual.line}"'
            )
        return number

    def _plain_score(self, numbers: list[Number]) -> Number | None:
        """The only number. A task's own scorer may also end with a line that has nothing else."""
        if numbers[-1].is_grouped:
            return None
        if len(numbers) == 2 and _LINE_NUMBER.fullmatch(numbers[0].before):
            is_one_line = numbers[0].line == numbers[1].line
            return numbers[1] if is_one_line else None
        if len(numbers) == 1 or (self.is_trusted and _is_announced(numbers[-1])):
            return numbers[-1]
        return None

    def _read_number(self, numbers: list[Number], number: Number) -> tuple[Reading, Values]:
        unit = self.baseline.unit if self.baseline else number.unit
        subject = "the number"
        if self.metric and is_place(self.metric):
            subject = f'the number like {number.text} in "{number.line}"'
        elif self.metric:
            subject = f"the {self.metric}"
        reading = Reading(
            value=converted(number.value, number.unit, unit),
            label=number.label,
            unit=unit,
            line=number.line,
            subject=subject,
        )
        values = named_values(numbers)
        values.pop(number.name, None)
        return reading, dict([*values.items()][-MOST_VALUES:])

    def _read_benchmarks(self, tool: str, benchmarks: list[Benchmark]) -> tuple[Reading, Values]:
        names = _chosen(benchmarks, self.metric or MEAN)
        if not names:
            raise ValueError(f'reported no benchmark "{self.metric}"')
        counted = [each for each in benchmarks if each.name in names]
        # Among both times and rates, the score is a time.
        first = next((each for each in counted if is_time(each.unit)), counted[0])
        unit = self.baseline.unit if self.baseline else first.unit
        values = _medians(benchmarks, unit)
        if zero := next((name for name in names if name not in values), None):
            raise ValueError(f"measured nothing for {zero}. Give it more work, or a finer unit")
        score = values[names[0]]
        kind = "time" if is_time(unit) else "rate"
        subject = f"the {kind}"
        if len(_counts(benchmarks)) > 1:
            subject += f" of {_shown(names[0])}"
        line = _shown(" ".join(first.line.split()), 200)
        if len(names) > 1:
            score = statistics.geometric_mean(values[name] for name in names)
            subject = f"the geometric mean of the {len(names)} {kind}s"
            line = ""
        else:
            del values[names[0]]
        reading = Reading(
            value=float(f"{score:.12g}"),
            unit=unit,
            line=line,
            subject=subject,
            format=tool,
            benchmarks=_counts(benchmarks),
        )
        shown = sorted(values.items())[:MOST_BENCHMARKS]
        return reading, {_shown(name): value for name, value in shown}


def _lines(printed: bytes, tail: int) -> list[str]:
    text = _COLOUR.sub("", printed[-tail:].decode(errors="replace")).replace("\u2212", "-")
    return [line.strip() for line in text.splitlines()]


def _shown(text: str, most: int = 120) -> str:
    return storable(shorten(text, most))


def _require_some(found: Sequence[object]) -> None:
    if not found:
        raise ValueError("printed no number on stdout")


def _is_announced(number: Number) -> bool:
    """Whether its line has nothing else, or only says that it is the score."""
    return bool(_ANNOUNCED.fullmatch(number.before)) and number.after.strip() in ("", number.unit)


def _chosen(benchmarks: list[Benchmark], metric: str) -> list[str]:
    """The benchmarks that a metric stands for. A name copied from Go ends in a count of cores."""
    names = list(dict.fromkeys(each.name for each in benchmarks))
    wanted = metric.strip()
    for each in (wanted, re.sub(r"-\d+$", "", wanted)):
        if each in names:
            return [each]
    if wanted.lower() == MEAN:
        return names
    return [name for name in names if name.lower() == wanted.lower()][:1]


def _tool_choices(tool: str, benchmarks: list[Benchmark]) -> dict[str, str]:
    each_one = {each.name: f"{each.value:g} {each.unit}" for each in benchmarks[:MOST_CHOICES]}
    return {MEAN: f"all the results of {tool}", **each_one}


def _counts(benchmarks: list[Benchmark]) -> dict[str, int]:
    return dict(Counter(storable(each.name) for each in benchmarks))


def _require_same(benchmarks: list[Benchmark], usual: Reading) -> None:
    """Otherwise a patch could win by dropping the slowest benchmark, or by printing its own."""
    ours = Counter(_counts(benchmarks))
    theirs = Counter(usual.benchmarks)
    for names, fault in ((theirs - ours, "lacks"), (ours - theirs, "has an extra")):
        if names:
            raise ValueError(
                f"must report the same benchmarks as the baseline, and its output {fault} "
                f"{shorten(', '.join(names), 200)}"
            )


def _medians(benchmarks: list[Benchmark], unit: str) -> Values:
    """Each benchmark's median in that unit. One that measured nothing is left out."""
    repeats = defaultdict(list)
    for each in benchmarks:
        repeats[each.name].append(_in_unit(each, unit))
    medians = {name: statistics.median(values) for name, values in repeats.items()}
    return {name: value for name, value in medians.items() if 0 < value < math.inf}


def _in_unit(benchmark: Benchmark, unit: str) -> float:
    """A rate is the inverse of a time."""
    if not benchmark.value or is_time(benchmark.unit) == is_time(unit):
        return benchmark.value and converted(benchmark.value, benchmark.unit, unit)
    if is_time(unit):
        return converted(1 / benchmark.value, benchmark.unit.removeprefix("ops/"), unit)
    return converted(1 / benchmark.value, f"ops/{benchmark.unit}", unit)
