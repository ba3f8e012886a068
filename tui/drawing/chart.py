"""Lines against two axes. Each has its label at its end, so that colour is not needed."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from teamrace.tui.drawing.canvas import Canvas
from teamrace.tui.wording import score

Point = tuple[float, float]

TIME_STEPS = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
_LEAST_LABEL_WIDTH, _MOST_DIGITS = 8, 12
_LEAST_SHARE = 0.2
"""Of the height. A landmark that would leave the lines less is named at the edge, off the scale."""
_FEW_LINES, _NEAR_DOTS = 4, 8


@dataclass(frozen=True)
class Series:
    label: str
    style: str
    points: Sequence[Point]
    dots: bool = False


@dataclass(frozen=True)
class Note:
    """A sign on a line, with any words beside it."""

    point: Point
    sign: str
    words: str
    style: str


@dataclass(frozen=True)
class Chart:
    series: Sequence[Series]
    """The first is drawn on top."""
    ticks: Sequence[float]
    """On the x axis, which runs from the first to the last."""
    tick_label: Callable[[float], str]
    faint: str = "dim"
    landmark: tuple[str, float] | None = None
    score_at: Callable[[float], float] | None = None
    """For a scale that is not plain: the score that a height stands for."""
    notes: Sequence[Note] = ()
    rounds: Sequence[tuple[float, int]] = ()
    """Where on the x axis each later round began, with its number."""

    def render(self, width: int, height: int) -> list[Text]:
        values = [y for each in self.series for _, y in each.points]
        if self.landmark and height > 4 and _is_far(self.landmark[1], values):
            name, level = self.landmark
            is_above = level > values[0]
            note = Text(f" {'↑' if is_above else '↓'} {name} {score(level)}"[:width], self.faint)
            *lines, axis = replace(self, landmark=None).render(width, height - 1)
            return [note, *lines, axis] if is_above else [*lines, note, axis]
        values += [self.landmark[1]] if self.landmark else []
        low, high = min(values, default=0), max(values, default=0)
        rows = max(1, height - 1)
        labels = _y_labels(self._marks(low, high, rows) if values else {}, rows)
        margin = max((len(each.label) + 1 for each in self.series), default=0)
        columns = max(4, width - len(labels[0]))
        canvas, span = Canvas(columns, rows), 2 * max(2, columns - margin) - 1

        def place(x: float, y: float) -> Point:
            # Halved, since the difference of two finite scores can overflow.
            up = (y / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
            across = (x - self.ticks[0]) / ((self.ticks[-1] - self.ticks[0]) or 1)
            return across * span, (1 - up) * (canvas.height - 1)

        if self.landmark:
            level = place(0, self.landmark[1])[1]
            canvas.line((0, level), (span, level), self.faint, gap=3)
            canvas.write(
                0, round(level) // 4, f" {self.landmark[0]} " if columns > 40 else "", self.faint
            )
        starts = [place(x, low)[0] for x, _ in self.rounds]
        for across in starts:
            canvas.line((across, 0), (across, canvas.height - 1), self.faint, gap=2)
        for each in reversed(self.series):
            spots = [place(*point) for point in each.points]
            for start, end in itertools.pairwise(spots[:1] + spots):
                if each.dots:
                    canvas.write(round(end[0]) // 2, round(end[1]) // 4, "•", each.style)
                else:
                    canvas.line(start, end, each.style)
        self._label_ends(canvas, place, rows)
        for mark in self.notes:
            _write_note(canvas, mark, place(*mark.point), span // 2)
        self._name_rounds(canvas, starts, span)
        lines = [
            Text.assemble((label, self.faint), line)
            for label, line in zip(labels, canvas.lines(), strict=True)
        ]
        return [*lines, Text(" " * len(labels[0]) + self._x_axis(span // 2, columns), self.faint)]

    def _name_rounds(self, canvas: Canvas, places: list[float], span: int) -> None:
        """Each gets as much of its name as fits before the next, in the lowest free row."""
        edges = itertools.pairwise([*places, span])
        for (_, number), (here, following) in zip(self.rounds, edges, strict=True):
            room = (round(following) // 2 - round(here) // 2) - 1
            name = next((n for n in (f"round {number}", f"r{number}") if len(n) <= room), "")
            rows = reversed(range(canvas.height // 4))
            _write_if_free(canvas, [(round(here) // 2 + 1, row) for row in rows], name, self.faint)

    def _marks(self, low: float, high: float, rows: int) -> dict[int, float]:
        """The scores to write beside some of the rows. Whole scores get whole marks."""
        score_at = self.score_at or float
        if low == high:
            return {rows // 2: score_at(low)}
        last = max(1, rows - 1)
        if self.score_at:
            count = max(1, min(6, last // 2))
            marked = (round(last * n / count) for n in range(1, count))
            inner = {row: score_at(high - (high - low) * row / last) for row in marked}
        else:
            inner = {rows // 2: low / 2 + high / 2} if rows > 6 else {}
        ends = {rows - 1: score_at(low), 0: score_at(high)}
        scores = (score_at(y) for each in self.series for _, y in each.points)
        if not are_whole([*ends.values(), *scores]):
            return inner | ends
        return self._whole_marks(inner.values(), low, high, last) | ends

    def _whole_marks(
        self, near: Iterable[float], low: float, high: float, last: int
    ) -> dict[int, float]:
        """The whole scores nearest to these, each at the row that comes closest to it."""
        score_at = self.score_at or float
        at_row = [score_at(high * (1 - row / last) + low * row / last) for row in range(last + 1)]
        return {
            min(range(last + 1), key=lambda row: abs(at_row[row] - whole)): whole
            for whole in {round(each) for each in near}
        }

    def _label_ends(
        self, canvas: Canvas, place: Callable[[float, float], Point], rows: int
    ) -> None:
        """Labels keep the order of their lines. Among many, one far from its line is left out."""
        near = _NEAR_DOTS if len(self.series) > _FEW_LINES else math.inf
        placed: list[tuple[Point, Series]] = []
        for each in (each for each in self.series if each.points and each.label):
            tried = sorted([*placed, (place(*each.points[-1]), each)], key=lambda p: p[0][1])
            heights = [y for (_, y), _ in tried]
            offsets = zip(_rows_for(heights, rows), heights, strict=True)
            if len(tried) <= rows and all(abs(4 * row + 1.5 - y) <= near for row, y in offsets):
                placed = tried
        found = _rows_for([y for (_, y), _ in placed], rows)
        for row, ((x, _), each) in zip(found, placed, strict=True):
            canvas.write(round(x) // 2 + 1, row, f" {each.label}", each.style)

    def _x_axis(self, last: int, columns: int) -> str:
        line, extent = "", (self.ticks[-1] - self.ticks[0]) or 1
        for tick in self.ticks:
            label = self.tick_label(tick)
            middle = round((tick - self.ticks[0]) / extent * last)
            start = max(0, min(middle - len(label) // 2, columns - len(label)))
            if start > len(line) or not line:
                line = line.ljust(start) + label
        return line


def round_ticks(end: float, steps: Sequence[float] = ()) -> list[float]:
    """Up to five from 0, the last of them past `end`."""
    decimal = (digit * 10.0**power for power in range(-5, 300) for digit in (1, 2, 5))
    step = next(step for step in itertools.chain(steps, decimal) if end < 4 * step)
    return [step * tick for tick in range(int(end // step) + 2)]


def _write_note(canvas: Canvas, note: Note, spot: Point, last_column: int) -> None:
    """The words go before the sign, where a line that has just stepped leaves room."""
    column = round(spot[0]) // 2
    row = round(spot[1]) // 4
    if note.words:
        start = max(0, min(column, last_column - len(note.words) - 1))
        places = [(column - len(note.words) - 2, row), (start, row + 1), (start, row - 1)]
        _write_if_free(canvas, places, f" {note.words} ", note.style)
    _write_if_free(canvas, [(column, row)], note.sign, note.style)


def _write_if_free(canvas: Canvas, places: list[tuple[int, int]], text: str, style: str) -> None:
    """It takes the first of these columns and rows where it would cover no other text."""
    for column, row in places:
        if canvas.is_free(column, row, len(text)):
            canvas.write(column, row, text, style)
            return


def are_whole(scores: Iterable[float]) -> bool:
    """It allows for the rounding of a way to the scale of gaps and back."""
    return all(math.isclose(each, round(each), rel_tol=1e-12, abs_tol=1e-9) for each in scores)


def _is_far(level: float, values: Sequence[float]) -> bool:
    low, high = min(values, default=0) / 2, max(values, default=0) / 2
    return 0 < high - low < _LEAST_SHARE * (max(high, level / 2) - min(low, level / 2))


def _rows_for(heights: Sequence[float], rows: int) -> list[int]:
    """A row of its own for each of these heights in dots, which are in order."""
    found: list[int] = []
    for height in heights:
        found.append(max(round(height) // 4, found[-1] + 1 if found else 0))
    return [min(row, rows - len(found) + n) for n, row in enumerate(found)]


def _y_labels(marks: dict[int, float], rows: int) -> list[str]:
    """One for each row, with enough digits to tell them apart."""
    for digits in range(5, _MOST_DIGITS + 1):
        texts = {row: score(value, digits) for row, value in marks.items()}
        if len(set(texts.values())) == len(texts):
            break
    width = max([_LEAST_LABEL_WIDTH, *map(len, texts.values())])
    return [f"{texts.get(row, ''):>{width}} {'┤' if row in texts else '│'}" for row in range(rows)]
