"""What every screen of a run has: the bars above it, and a way to stay current."""

import time
from dataclasses import dataclass

from textual import work
from textual.app import ComposeResult
from textual.await_remove import AwaitRemove
from textual.notifications import SeverityLevel
from textual.screen import Screen

from teamrace.engine.record import events
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.watch.feed import Feed
from teamrace.engine.watch.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.palette import palette_of
from teamrace.tui.themes import Palette
from teamrace.tui.widgets.banner import Banner
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.replay_bar import ReplayBar
from teamrace.tui.widgets.status_bar import StatusBar
from teamrace.verifiers.errors import UserError

PAINT_SECONDS, SLOW_SECONDS = 0.2, 0.5


@dataclass
class Focus:
    """The team and agent that the user is on. A run's screens share it."""

    team: int = 1
    agent: int = 1
    is_chosen: bool = False

    def choose(self, team: int) -> None:
        self.team, self.agent, self.is_chosen = team, 1, True


class Frame(Screen[None]):
    def __init__(self, feed: Feed, focus: Focus) -> None:
        super().__init__()
        self.feed = feed
        self.focus_on = focus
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

    def tell(self, text: object, *, is_error: bool = False) -> None:
        severity: SeverityLevel = "error" if is_error else "information"
        self.notify(wording.harmless(str(text)), severity=severity, markup=False)

    def _tick(self) -> None:
        if not (self.is_current and self.is_attached):
            return
        if time.monotonic() >= self._slow_at:
            self._slow_at = time.monotonic() + SLOW_SECONDS * bool(self.feed.state)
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
        offered = (self.feed.is_live, self.feed.may_command, state.phase, bool(state.best), playing)
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()
        if (version := (self.version(), self.app.theme)) != self._loaded and not self._is_loading:
            self._loaded, self._is_loading = version, True
            self._load()

    @work
    async def _load(self) -> None:
        try:
            await self.load()
        except UserError as error:
            self.tell(error, is_error=True)
        finally:
            self._is_loading = False
