"""Lines against two axes. Each has its label at its end, so that colour is not needed."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text

from teamrace.tui.drawing.canvas import Canvas

Point = tuple[float, float]

_LABEL_WIDTH = 9


@dataclass(frozen=True)
class Series:
    label: str
    style: str
    points: Sequence[Point]
    dots: bool = False


@dataclass(frozen=True)
class Chart:
    series: Sequence[Series]
    """The first is drawn on top."""
    ticks: Sequence[float]
    """On the x axis, which runs from the first to the last."""
    tick_label: Callable[[float], str]
    faint: str = "dim"
    landmark: tuple[str, float] | None = None

    def render(self, width: int, height: int) -> list[Text]:
        margin = max((len(each.label) + 1 for each in self.series), default=0)
        columns, rows = max(4, width - _LABEL_WIDTH - 1), max(1, height - 1)
        canvas, span = Canvas(columns, rows), 2 * max(2, columns - margin) - 1
        values = [y for each in self.series for _, y in each.points]
        values += [self.landmark[1]] if self.landmark else []
        low, high = min(values, default=0), max(values, default=0)

        def place(x: float, y: float) -> Point:
            # Halved, since the difference of two finite scores can overflow.
            up = (y / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
            across = (x - self.ticks[0]) / ((self.ticks[-1] - self.ticks[0]) or 1)
            return across * span, (1 - up) * (canvas.height - 1)

        if self.landmark:
            level = place(0, self.landmark[1])[1]
            canvas.line((0, level), (span, level), self.faint, gap=3)
            canvas.write(0, round(level) // 4, f" {self.landmark[0]} " * (columns > 40), self.faint)
        for each in reversed(self.series):
            spots = [place(*point) for point in each.points]
            for start, end in itertools.pairwise(spots[:1] + spots):
                if each.dots:
                    canvas.write(round(end[0]) // 2, round(end[1]) // 4, "•", each.style)
                else:
                    canvas.line(start, end, each.style)
        self._label_ends(canvas, place, rows)
        marks = {rows // 2: low / 2 + high / 2} if rows > 6 else {}
        marks = (marks | {rows - 1: low, 0: high}) if low < high else {rows // 2: low}
        lines = [
            Text.assemble((_y_label(marks.get(row) if values else None), self.faint), line)
            for row, line in enumerate(canvas.lines())
        ]
        return [*lines, Text(self._x_axis(span // 2, columns), self.faint)]

    def _label_ends(
        self, canvas: Canvas, place: Callable[[float, float], Point], rows: int
    ) -> None:
        taken: set[int] = set()
        for each in self.series:
            if each.points and each.label and len(taken) < rows:
                x, y = place(*each.points[-1])
                free = (row for row in range(rows) if row not in taken)
                row = min(free, key=lambda row: abs(4 * row + 1.5 - y))
                if abs(4 * row + 1.5 - y) <= 6:  # Further from its line, it would mislead.
                    taken.add(row)
                    canvas.write(round(x) // 2 + 1, row, f" {each.label}", each.style)

    def _x_axis(self, last: int, columns: int) -> str:
        line, extent = "", (self.ticks[-1] - self.ticks[0]) or 1
        for tick in self.ticks:
            label = self.tick_label(tick)
            middle = round((tick - self.ticks[0]) / extent * last)
            start = max(0, min(middle - len(label) // 2, columns - len(label)))
            if start > len(line) or not line:
                line = line.ljust(start) + label
        return " " * (_LABEL_WIDTH + 1) + line


def round_ticks(end: float, steps: Sequence[float] = ()) -> list[float]:
    """Up to five from 0, the last of them past `end`."""
    decimal = (digit * 10.0**power for power in range(-5, 300) for digit in (1, 2, 5))
    step = next(step for step in itertools.chain(steps, decimal) if end < 4 * step)
    return [step * tick for tick in range(int(end // step) + 2)]


def _y_label(value: float | None) -> str:
    if value is None:
        return " " * _LABEL_WIDTH + "│"
    text = f"{value:.5g}" if len(f"{value:.5g}") < _LABEL_WIDTH else f"{value:.2g}"
    return f"{text} ".rjust(_LABEL_WIDTH)[-_LABEL_WIDTH:] + "┤"
