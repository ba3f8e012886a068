"""Long text that scrolls. Each block is laid out once, and only visible lines are drawn."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.segment import Segment
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from teamrace.tui.wording import harmless


class TextView(ScrollView, can_focus=True):
    DEFAULT_CLASSES = "box"

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._blocks: list[RenderableType] = []
        self._laid_out: dict[int, list[Strip]] = {}
        self._lines: list[Strip] = []
        self._width = 0

    def show(
        self, blocks: Iterable[RenderableType], *, follow: bool = False, keep_place: bool = False
    ) -> None:
        """With `follow`, a view that is at its end stays there."""
        at_end = self.scroll_offset.y >= self.max_scroll_y
        before, self._blocks = self._blocks, list(blocks)  # Kept, so that no id is used again yet.
        self._lay_out()
        del before
        if follow and (at_end or not keep_place):
            self.scroll_end(animate=False, immediate=True, x_axis=False)
        elif not keep_place:
            self.scroll_home(animate=False, immediate=True, x_axis=False)

    def on_resize(self) -> None:
        at_end = self.scroll_offset.y >= self.max_scroll_y > 0
        self._lay_out()
        if at_end:
            self.scroll_end(animate=False, immediate=True, x_axis=False)

    def render_line(self, y: int) -> Strip:
        row, style = self.scroll_offset.y + y, self.rich_style
        line = self._lines[row] if row < len(self._lines) else Strip([])
        return line.apply_style(style).adjust_cell_length(self._width, style)

    def _lay_out(self) -> None:
        width = self.scrollable_content_region.width
        known = self._laid_out if width == self._width else {}
        self._width = width
        self._laid_out = {
            id(block): known.get(id(block)) or self._strips(block) for block in self._blocks
        }
        self._lines = [line for block in self._blocks for line in self._laid_out[id(block)]]
        self.virtual_size = Size(width, len(self._lines))
        self.refresh()

    def _strips(self, block: RenderableType) -> list[Strip]:
        if self._width < 4:
            return []
        console = self.app.console
        options = console.options.update(
            width=self._width, height=None, overflow="fold", no_wrap=False
        )
        return [  # Markdown can spell any character as an entity, so the result is cleaned too.
            Strip([Segment(harmless(part.text), part.style) for part in line])
            for line in console.render_lines(block, options, pad=False)
        ]
