"""A screen that stays current with a run's feed, and has its bars and banners."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from textual import work
from textual.app import ComposeResult
from textual.await_remove import AwaitRemove
from textual.css.query import NoMatches
from textual.notifications import SeverityLevel
from textual.screen import Screen

from teamrace.engine.record import events
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.new_file import write_new_file
from teamrace.tui.palette import palette_of
from teamrace.tui.themes import Palette
from teamrace.tui.widgets.banner import Banner
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.replay_bar import ReplayBar
from teamrace.tui.widgets.status_bar import StatusBar
from teamrace.verifiers.common.errors import UserError

PAINT_SECONDS, SLOW_SECONDS = 0.2, 0.5

View = Literal[
    "agent",
    "arms",
    "ask",
    "best",
    "combine",
    "compare",
    "family",
    "files",
    "forum",
    "lineage",
    "live",
    "own_answer",
    "plot",
    "present",
    "report",
    "rescore",
    "search",
    "story",
    "team",
]
Screens = Mapping[View, type["FeedScreen"]]
"""The screen for each view. Screens are given this, so that none need import another."""


@dataclass
class Focus:
    """The team and agent that the user is on. A run's screens share it."""

    team: int = 1
    agent: int = 1
    is_chosen: bool = False
    event: events.AnyEvent | None = None
    """With this, the agent's screen opens on the turn that holds it."""

    def choose(self, team: int) -> None:
        self.team, self.agent = team, 1
        self.is_chosen = True


class FeedScreen(Screen[None]):
    """A subclass gives `body`, and then `paint` or `load`."""

    STAYS_BENEATH: ClassVar[bool] = False
    """Whether it stays open when another screen is opened. If not, that one takes its place."""
    MOST_KEYS: ClassVar[int] = 6
    """The key bar shows this many main actions. The help and the palette have all."""

    def __init__(self, feed: Feed, focus: Focus, screens: Screens) -> None:
        super().__init__()
        self.feed = feed
        self.focus_on = focus
        self._screens = screens
        self._loaded: object = None
        self._is_loading = False
        self._slow_at = 0.0
        self._offered: object = None

    @property
    def state(self) -> RunState:
        assert self.feed.state
        return self.feed.state

    @property
    def team(self) -> TeamState:
        return self.state.teams[self.focus_on.team - 1]

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    def body(self) -> ComposeResult:
        yield from ()

    def paint(self) -> None:
        """Show what the state holds. It runs several times a second."""

    def version(self) -> object:
        """`load` runs again when this changes."""
        return None

    async def load(self) -> None:
        """Show what must be fetched from the log."""

    def chosen_event(self) -> events.AnyEvent | None:
        """What the cursor is on."""
        return None

    def first_actions(self) -> list[str]:
        """The labels of those that the key bar shows before all others."""
        state = self.feed.state
        if state and state.config.debug:
            return ["Continue", "Pause", "Step", "Retake", "Edit the text", "Edit the scorer"]
        return ["Story", "Result"] if state and state.ended and self.STAYS_BENEATH else []

    def banner_lines(self) -> list[str]:
        if self.feed.folder is None and not self.feed.is_live:
            return [f"{self.state.reason or 'The engine is silent.'} Its folder has the rest."]
        return [text for text in self.state.pauses.values() if text != events.BY_A_PERSON.text]

    def compose(self) -> ComposeResult:
        yield StatusBar(classes="title-bar")
        if isinstance(self.feed, ReplayFeed):
            yield ReplayBar(self.feed)
        yield Banner(id="alarm")
        yield Banner(id="notices")
        yield from self.body()
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_interval(PAINT_SECONDS, self._tick)
        self.call_after_refresh(self.repaint)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.repaint)

    def remove(self) -> AwaitRemove:
        self.workers.cancel_node(self)  # Textual does so only once their widgets are gone.
        return super().remove()

    def repaint(self) -> None:
        """At once, after a key press."""
        self._slow_at = 0
        self._tick()

    def is_showing(self, view: View) -> bool:
        return isinstance(self, self._screens[view])

    def open(self, view: View, focus: Focus | None = None) -> None:
        screen = self._screens[view](self.feed, focus or self.focus_on, self._screens)
        if self.STAYS_BENEATH or screen.STAYS_BENEATH:
            self.app.push_screen(screen)
        else:
            self.app.switch_screen(screen)

    def tell(self, text: object, *, is_error: bool = False) -> None:
        severity: SeverityLevel = "error" if is_error else "information"
        self.notify(wording.harmless(str(text)), severity=severity, markup=False)

    def save_here(self, stem: str, suffix: str, data: bytes, export_flag: str) -> None:
        try:
            self.tell(f"Saved {write_new_file(stem, suffix, data)}")
        except OSError as error:
            text = f"Cannot save it here: {error.strerror}. Try `teamrace export {export_flag}`."
            self.tell(text, is_error=True)

    def _tick(self) -> None:
        if not (self.is_current and self.is_attached):
            return
        if time.monotonic() >= self._slow_at:
            if self.feed.state:
                self._slow_at = time.monotonic() + SLOW_SECONDS
            self._paint_slowly()
        if self.feed.state:
            self.paint()

    def _paint_slowly(self) -> None:
        self.query_one(StatusBar).show(self.feed)
        self.query(ReplayBar).refresh()
        if not (state := self.feed.state):
            return
        alarm = state.model and state.model.alarm
        self.query_one("#alarm", Banner).show([str(alarm)] if alarm else [], loud=True)
        self.query_one("#notices", Banner).show(self.banner_lines())
        playing = getattr(self.feed, "playing", None)
        stage = self.feed.is_live, state.phase, bool(state.best), playing
        offered = stage, self.feed.may_command, self.first_actions()
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()
        if (version := (self.version(), self.app.theme)) != self._loaded and not self._is_loading:
            self._loaded = version
            self._is_loading = True
            self._load()

    @work
    async def _load(self) -> None:
        try:
            await self.load()
        except UserError as error:
            self.tell(error, is_error=True)
        except NoMatches:  # An app that is closing removes the widgets before it ends the workers.
            if self.app.is_running:
                raise
        finally:
            self._is_loading = False
