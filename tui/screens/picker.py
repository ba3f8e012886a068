"""Choose one thing from a list that can be searched, with a description of each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input, Static

from teamrace.engine.threads import in_thread
from teamrace.tui.drawing import prose
from teamrace.tui.palette import palette_of
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

_NAME_WIDTH = 28


@dataclass(frozen=True)
class Offer:
    value: str
    label: str
    summary: str
    facts: str = ""
    text: str = ""
    problem: str = ""
    """Why it cannot be used here."""

    def matches(self, words: str) -> bool:
        whole = f"{self.label} {self.summary} {self.text}".casefold()
        return all(word in whole for word in words.casefold().split())


class PickerScreen(Screen[str | None]):
    """Its result is the value that was chosen."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Choose", priority=True, tooltip="Choose this one"),
        Binding("down", "move(1)", "Next", priority=True, tooltip="Go to the next one"),
        Binding("up", "move(-1)", show=False, priority=True),
        Binding("pagedown", "read(1)", "Read on", priority=True, tooltip="Scroll its text"),
        Binding("pageup", "read(-1)", show=False, priority=True),
        Binding("escape", "dismiss", "Back", tooltip="Go back"),
    ]

    def __init__(self, heading: str, find: Callable[[], list[Offer]], current: object) -> None:
        super().__init__()
        self._heading, self._find, self._current = heading, find, current
        self._offers: list[Offer] = []

    def compose(self) -> ComposeResult:
        title = Content.assemble(("teamrace  ", "bold $primary"), self._heading)
        yield Static(title, classes="title-bar")
        yield Input(placeholder="Type to search", compact=True)
        yield Container(Rows("Reading…"), TextView(), classes="split")
        yield KeyBar()

    @work
    async def on_mount(self) -> None:
        try:
            self._offers = await in_thread(self._find)
        except UserError as error:
            self.query_one(Rows).border_title = "None found"
            self.query_one(TextView).show([prose.plain(f"✗ {error}")])
            return
        self._list()
        for key in (n for n, offer in enumerate(self._offers) if offer.value == self._current):
            self.query_one(Rows).go_to(key)

    @on(Input.Changed)
    def _list(self) -> None:
        rows, words = self.query_one(Rows), self.query_one(Input).value
        found = [(n, offer) for n, offer in enumerate(self._offers) if offer.matches(words)]
        width = min(_NAME_WIDTH, max((len(offer.label) for _, offer in found), default=0))
        unavailable = sum(bool(offer.problem) for _, offer in found)
        rows.border_title = f"{len(found):,} of {len(self._offers):,}"
        rows.border_subtitle = f"✗ {unavailable:,} cannot run here" if unavailable else ""
        rows.show([(n, self._row(offer, width)) for n, offer in found])
        self.on_option_list_option_highlighted()

    def _row(self, offer: Offer, width: int) -> Text:
        faint = palette_of(self.app).colours.secondary
        name = f"{'✗' if offer.problem else ' '} {offer.label:<{width}}  ".replace("\n", " ")
        summary = prose.plain(" ".join(offer.summary.split()), faint)
        return Text.assemble(prose.plain(name, faint if offer.problem else ""), summary)

    @property
    def _offer(self) -> Offer | None:
        key = self.query_one(Rows).key
        return None if key is None else self._offers[key]

    def on_option_list_option_highlighted(self) -> None:
        offer, colours = self._offer, palette_of(self.app).colours
        parts = []
        if offer:
            parts = [
                (f"{offer.label}: {offer.summary}", "bold"),
                (offer.problem and f"✗ {offer.problem}", colours.error),
                (offer.facts, colours.secondary),
                (offer.text and f"\n{offer.text}", ""),
            ]
        self.query_one(TextView).show(prose.plain(text, style) for text, style in parts if text)

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if self._offer:
            self.dismiss(self._offer.value)

    def action_move(self, step: int) -> None:
        rows = self.query_one(Rows)
        (rows.action_cursor_down if step > 0 else rows.action_cursor_up)()

    def action_read(self, pages: int) -> None:
        view = self.query_one(TextView)
        view.scroll_relative(y=pages * max(1, view.size.height - 1), animate=False)
