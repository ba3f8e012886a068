"""All teams of a run, side by side. It stays beneath the run's other screens, and follows it."""

import time
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from teamrace.engine.record.news import NewsWatch
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.folder_feed import FolderFeed
from teamrace.engine.viewing.last_visit import Visit, last_visit, note_visit
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.catching_up import changes_since
from teamrace.tui.screens.run.feed_screen import Focus, Screens
from teamrace.tui.screens.run.run_actions import has_result
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.terminal_notice import ring
from teamrace.tui.widgets.best_plot import PLOT_KEYS, BestPlot
from teamrace.tui.widgets.leaderboard import Leaderboard
from teamrace.tui.widgets.team_grid import TeamGrid
from teamrace.tui.widgets.team_pane import TeamChosen
from teamrace.verifiers.common.errors import UserError

FORECAST_SECONDS = 120
NOTICE_SECONDS = 120
VISIT_SECONDS, GREETING_SECONDS = 10, 30
NEWS_SECONDS = 1


class LiveScreen(RunScreen):
    STAYS_BENEATH = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,z", "zoom('team')", "Zoom", tooltip="Zoom into this team"),
        Binding("right", "move(1, 0, 0)", "Next team", False, tooltip="Go to the next team"),
        Binding(
            "left", "move(-1, 0, 0)", "Previous team", False, tooltip="Go to the previous team"
        ),
        Binding("down", "move(0, 1, 0)", show=False),
        Binding("up", "move(0, -1, 0)", show=False),
        Binding(
            "pagedown", "move(0, 0, 1)", "More teams", False, tooltip="Show the next page of teams"
        ),
        Binding("pageup", "move(0, 0, -1)", show=False),
        *PLOT_KEYS,
    ]

    def __init__(self, feed: Feed, focus: Focus, screens: Screens) -> None:
        super().__init__(feed, focus, screens)
        self._grid = TeamGrid()
        self._plot = BestPlot()
        self._board = Leaderboard()
        self._prospects: tuple[str, str] | None = None
        self._notice: tuple[list[str], float] = ([], 0)
        self._has_begun = False
        self._news: NewsWatch | None = None

    def body(self) -> ComposeResult:
        yield Horizontal(self._plot, self._board, id="standings")
        yield self._grid

    def on_mount(self) -> None:
        self._follow()
        self.set_interval(VISIT_SECONDS, self._note_visit)  # A terminal can close without warning.
        self.set_interval(NEWS_SECONDS, self._ring_for_news)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "move":
            pages = parameters[2]
            return self._is_paged if pages else self.feed.state is not None
        return super().check_action(action, parameters)

    def first_actions(self) -> list[str]:
        first = super().first_actions()
        return [*first, "Zoom", "More teams"] if self._is_paged else first

    @property
    def _is_paged(self) -> bool:
        return bool(self.feed.state and len(self.state.teams) > self._grid.per_page)

    def on_unmount(self) -> None:
        self._note_visit()

    def _note_visit(self) -> None:
        if self._has_begun and isinstance(self.feed, FolderFeed):
            note_visit(self.state)

    def _ring_for_news(self) -> None:
        if not (state := self.feed.state) or isinstance(self.feed, ReplayFeed):
            return
        self._news = self._news or NewsWatch(state)
        for text in self._news.look(state, time.monotonic()):
            ring(self.app, f"teamrace: {text}")

    def _greet(self) -> None:
        """Say what has changed since the user last saw this run."""
        if self.state.config.drafting:
            return
        before = last_visit(self.state) if isinstance(self.feed, FolderFeed) else None
        if before and (text := changes_since(before, Visit.of(self.state))):
            self.notify(text, title="Since you last looked", timeout=GREETING_SECONDS)

    @work
    async def _follow(self) -> None:
        try:
            await self.feed.follow()
        except UserError as error:
            self.app.exit(return_code=2, message=Text(wording.harmless(str(error))))
            return
        self.conclude()

    def conclude(self) -> None:
        top = self.app.screen
        if isinstance(top, RunScreen) and has_result(top):
            top.action_do("Result")

    def paint(self) -> None:
        self._grid.show(self.feed, self.focus_on.team)
        if not self._has_begun:
            self._has_begun = True
            self._ring_for_news()
            self.begin()

    def begin(self) -> None:
        """It is called once, when the run is first shown."""
        self._greet()
        self.query_one("#standings").display = not self.state.config.drafting
        if self.state.config.debug or self.state.config.drafting:
            self.open("agent")
        elif self.state.config.is_comparison:
            self.open("arms")

    def version(self) -> object:
        plot = self._plot
        looks = plot.axis, plot.wants_gaps, plot.size, self.focus_on.team
        return self.state.seq, int(self.feed.elapsed()), looks

    async def load(self) -> None:
        self._plot.show(self.state, self.feed.elapsed(), self.focus_on.team)
        self._board.show(self.feed)

    def banner_lines(self) -> list[str]:
        state, model, elapsed = self.state, self.state.model, self.feed.elapsed()
        if state.notices != self._notice[0]:
            self._notice = list(state.notices), elapsed
        lines = super().banner_lines() + (model.warnings if model else [])
        if state.ended:  # Its clock has stopped, so a passing notice would stay for good.
            return lines
        if elapsed - self._notice[1] < NOTICE_SECONDS:
            lines += state.notices[-1:]
        # A constrained model already has a warning that the method will not show.
        if (
            model
            and not model.constrained
            and elapsed < FORECAST_SECONDS
            and not state.config.label
        ):
            self._prospects = self._prospects or wording.prospects(state.config, model)
            expected, too_little = self._prospects
            lines += [f"{expected} {too_little}"] if too_little else []
        return lines

    def action_move(self, teams: int, rows: int, pages: int) -> None:
        step = teams + rows * self._grid.columns + pages * self._grid.per_page
        count, wanted = len(self.state.teams), self.focus_on.team + step
        wraps = teams or self.focus_on.team in (1, count)
        self._choose((wanted - 1) % count + 1 if wraps else min(max(1, wanted), count))

    def on_mouse_scroll_down(self) -> None:
        self._scroll_teams(1)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_teams(-1)

    def on_team_chosen(self, message: TeamChosen) -> None:
        if message.team == self.focus_on.team:
            self.open("team")
        elif message.team:
            self._choose(message.team)

    def action_next_axis(self) -> None:
        self._plot.next_axis()
        self.repaint()

    def action_other_scale(self) -> None:
        self._plot.other_scale()
        self.repaint()

    def _scroll_teams(self, pages: int) -> None:
        if self.feed.state:
            self._choose(
                min(max(1, self.focus_on.team + pages * self._grid.per_page), len(self.state.teams))
            )

    def _choose(self, team: int) -> None:
        self.focus_on.choose(team)
        self.paint()
