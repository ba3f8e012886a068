"""Watch a run."""

import time
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer

from teamrace.engine.bus.feed import RunFeed
from teamrace.engine.race.control import stop_run
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.tui import wording
from teamrace.tui.screens import result
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.widgets.banner import Banner
from teamrace.tui.widgets.best_plot import BestPlot
from teamrace.tui.widgets.leaderboard import Leaderboard
from teamrace.tui.widgets.status_bar import StatusBar
from teamrace.tui.widgets.team_grid import TeamGrid
from teamrace.verifiers.errors import UserError

PAINT_SECONDS = 0.1
FORECAST_SECONDS = 120
KEEP, STOP, STAY = "Keep it running", "Stop it", "Go back"

_LEGEND = """\
In a team's pane
  ›  an agent's message   ·  a command or a file   ✎  being written
  ✉  a forum post         ↳  a look at the forum   !  a failed call
  ✓  a valid answer       ▲  the team's best       ★  the run's best
  ✗  an invalid answer

Under it, one sign for each agent
  ●  loaded in the model  ○  waiting for a place
  ◐  running a tool       ·  done

Among the teams, "valid" counts valid answers out of those judged,
and "share" is the team's part of all tokens written."""


class LiveScreen(Screen[None]):
    """It is dismissed when the user wants a new race."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,pagedown", "turn_page(1)", "More teams"),
        Binding("left,pageup", "turn_page(-1)", show=False),
        Binding("s", "stop", "Stop"),
        Binding("r", "result", "Result"),
        Binding("question_mark", "help", "Help"),
        Binding("q", "leave", "Leave"),
        Binding("ctrl+c", "leave", show=False),
    ]

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.feed = RunFeed(folder)
        self._over = False
        self._painted_seq = 0
        self._prospects: tuple[str, str] | None = None
        self._grid = TeamGrid()

    def compose(self) -> ComposeResult:
        yield StatusBar(classes="title-bar")
        yield Banner(id="alarm")
        yield Banner(id="notices")
        with Horizontal(id="standings"):
            yield BestPlot()
            yield Leaderboard()
        yield self._grid
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(PAINT_SECONDS, self._paint)
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        available = {
            "stop": not self._over,
            "result": self._over,
            "turn_page": self._grid.pages > 1,
        }
        return available.get(action, True)

    @work
    async def _follow(self) -> None:
        try:
            await self.feed.follow()
        except UserError as error:
            self.app.exit(return_code=2, message=Text(wording.harmless(str(error))))
            return
        self._over = True
        self.refresh_bindings()
        if self.feed.state is None:
            self.app.exit()
        elif self.is_active:
            self.action_result()

    def _paint(self) -> None:
        self.query_one(StatusBar).show(self.feed)
        state = self.feed.state
        if state is None:
            return
        pages = self._grid.pages
        self._grid.show(self.feed)
        if pages != self._grid.pages:
            self.refresh_bindings()
        self.query_one(BestPlot).show(state, state.elapsed(None if self._over else time.time()))
        if state.seq != self._painted_seq:
            self._painted_seq = state.seq
            self.query_one(Leaderboard).show(state)
            self._paint_banners(state)

    def _paint_banners(self, state: RunState) -> None:
        model = state.model
        self.query_one("#alarm", Banner).show(
            [model.alarm] if model and model.alarm else [], loud=True
        )
        lines = (model.warnings if model else []) + state.notices[-1:]
        # A constrained model already has a warning that the method will not show.
        if model and not model.constrained and state.elapsed() < FORECAST_SECONDS:
            self._prospects = self._prospects or wording.prospects(state.config, model)
            expected, too_little = self._prospects
            lines += [f"{expected} {too_little}"] if too_little else []
        self.query_one("#notices", Banner).show(lines)

    def action_turn_page(self, step: int) -> None:
        self._grid.page += step

    def action_help(self) -> None:
        self.app.push_screen(Dialog("What the signs mean", Content(_LEGEND), ["Close"]))

    @work
    async def action_result(self) -> None:
        assert self.feed.state
        screen = result.ResultScreen(self.feed.folder, self.feed.state)
        choice = await self.app.push_screen_wait(screen)
        if choice == result.QUIT:
            self.app.exit()
        elif choice == result.NEW_RACE:
            self.dismiss()

    @work
    async def action_stop(self) -> None:
        text = Content("The results so far are kept.")
        if await self.app.push_screen_wait(Dialog("Stop the run?", text, [STOP, STAY])) == STOP:
            await self._stop()

    @work
    async def action_leave(self) -> None:
        choice = KEEP
        if not self._over:
            attach = wording.harmless(wording.command("attach", self.feed.folder))
            text = Content(f"The run can go on without this terminal. Come back with\n{attach}")
            choice = await self.app.push_screen_wait(Dialog("Leave", text, [KEEP, STOP, STAY]))
        if choice == KEEP or (choice == STOP and await self._stop()):
            self.app.exit()

    async def _stop(self) -> bool:
        try:
            await stop_run(self.feed.folder)
        except UserError as error:
            self.notify(wording.harmless(str(error)), severity="error", markup=False)
            return False
        return True
