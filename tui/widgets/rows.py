"""A list of one-line rows that can change while the user is on one of them."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.widgets import OptionList


class Rows(OptionList):
    DEFAULT_CLASSES = "box"

    def __init__(self, title: str = "") -> None:
        super().__init__(markup=False)
        self.border_title = title
        self._keys: list[int] = []
        self._rows: list[Text] = []

    @property
    def key(self) -> int | None:
        at = self.highlighted
        return self._keys[at] if at is not None and at < len(self._keys) else None

    def show(self, rows: Sequence[tuple[int, Text]], *, follow: bool = False) -> None:
        """Each with a key. With `follow`, a cursor on the last row stays on the last row."""
        keys, texts = [key for key, _ in rows], [text for _, text in rows]
        if (keys, texts) == (self._keys, self._rows):
            return
        was_last = self.highlighted in (None, len(self._keys) - 1)
        place = keys.index(self.key) if self.key in keys else 0
        scrolled = self.scroll_y
        self._keys, self._rows = keys, texts
        self.set_options(texts)
        self.scroll_y = scrolled
        if keys:
            self.highlighted = len(keys) - 1 if follow and was_last else place

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Textual cannot page through a list that has no room."""
        return not action.startswith("page") or self.scrollable_content_region.area > 0

    def go_to(self, key: int) -> None:
        if key in self._keys:
            self.highlighted = self._keys.index(key)

    def on_click(self, event: events.Click) -> None:
        """One click moves the cursor, and a click on the cursor chooses."""
        clicked = event.style.meta.get("option")
        if clicked is not None and clicked != self.highlighted:
            self.highlighted = clicked
            event.prevent_default()
