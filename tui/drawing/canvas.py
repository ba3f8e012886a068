"""A grid of braille dots, two by four to a cell.

The plotting libraries load numpy, which the app's start cannot afford, and draw only into a widget.
"""

import itertools
import math

from rich.text import Text

_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


class Canvas:
    def __init__(self, columns: int, rows: int) -> None:
        self.width, self.height = 2 * columns, 4 * rows
        self._cells = [[(" ", "")] * columns for _ in range(rows)]

    def dot(self, x: float, y: float, style: str) -> None:
        """From the top left."""
        across, down = round(x), round(y)
        if 0 <= across < self.width and 0 <= down < self.height:
            row = self._cells[down // 4]
            bits = max(0, ord(row[across // 2][0]) - 0x2800) & 0xFF
            row[across // 2] = chr(0x2800 | bits | _BITS[across % 2][down % 4]), style

    def line(
        self, start: tuple[float, float], end: tuple[float, float], style: str, gap: int = 1
    ) -> None:
        (x, y), run, rise = start, end[0] - start[0], end[1] - start[1]
        steps = max(1, math.ceil(min(max(abs(run), abs(rise)), self.width + self.height)))
        for step in range(0, steps + 1, gap):
            self.dot(x + run * step / steps, y + rise * step / steps, style)

    def ellipse(self, x: float, y: float, across: float, down: float, style: str) -> None:
        steps = max(8, math.ceil(7 * min(max(across, down), self.width + self.height)))
        for angle in (math.tau * step / steps for step in range(steps)):
            self.dot(x + across * math.cos(angle), y + down * math.sin(angle), style)

    def write(self, column: int, row: int, text: str, style: str) -> None:
        """Over any dots. Each character must be one cell wide."""
        if 0 <= row < len(self._cells):
            for place, character in enumerate(text, column):
                if 0 <= place < len(self._cells[row]):
                    self._cells[row][place] = character, style

    def is_free(self, column: int, row: int, width: int) -> bool:
        """Whether these cells start on the canvas, and hold nothing but dots."""
        if column < 0 or not 0 <= row < len(self._cells):
            return False
        cells = self._cells[row][column : column + width]
        return all(sign == " " or "\u2800" <= sign <= "\u28ff" for sign, _ in cells)

    def lines(self) -> list[Text]:
        return [
            Text.assemble(
                *(
                    ("".join(character for character, _ in run), style)
                    for style, run in itertools.groupby(row, key=lambda cell: cell[1])
                ),
                no_wrap=True,
            )
            for row in self._cells
        ]
