"""The live screen as an audience sees it: with an opening card, captions and a picture."""

import contextlib

from rich.console import RenderableType
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from teamrace.engine.record.events import VerdictGiven
from teamrace.engine.record.state import RunState
from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.demo.captions import Captions
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.palette import palette_of
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.run.live_screen import LiveScreen
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.picture import Picture

_IDEA = (
    "Agents who share notes get further than agents alone, but they drift towards one approach. "
    "So several small teams race. Teammates share a forum, teams share nothing, and only what a "
    "verifier has checked counts."
)
_RECORDED = "The agents' words are scripted. Their programs and scores are real."
_STORY_DELAY, _ROOM_FOR_THREE = 3, 160


class BestPicture(Widget):
    BORDER_TITLE = "The best so far"
    DEFAULT_CLASSES = "box"

    picture: Picture | None = None

    def render(self) -> RenderableType:
        colours = palette_of(self.app).colours
        return Drawn(self.picture, colours, self.size.height) if self.picture else ""


class DemoScreen(LiveScreen):
    _is_introduced = _was_at_end = False
    _drawn = 0

    def body(self) -> ComposeResult:
        yield Horizontal(self._plot, BestPicture(), self._board, id="standings")
        yield Captions()
        yield self._grid

    def paint(self) -> None:
        super().paint()
        self.query_one(Captions).show(self.state)
        self._board.display = self._is_paged and self.size.width >= _ROOM_FOR_THREE
        if not self._is_introduced:
            self._is_introduced = True
            self._introduce()
        is_at_end = isinstance(self.feed, ReplayFeed) and self.feed.at_end
        if is_at_end and not self._was_at_end:
            self.set_timer(_STORY_DELAY, self.conclude)
        self._was_at_end = is_at_end

    async def load(self) -> None:
        await super().load()
        if (seq := self.state.best.seq if self.state.best else 0) != self._drawn:
            self._drawn, verdict = seq, await self.feed.event(seq) if seq else None
            box = self.query_one(BestPicture)
            box.picture = verdict.picture if isinstance(verdict, VerdictGiven) else None
            box.display = bool(box.picture or not seq)
            box.refresh()

    def conclude(self) -> None:
        if self.is_active and self.state.status == "finished":
            self.open("story")
        elif not isinstance(self.feed, ReplayFeed):
            super().conclude()

    @work
    async def _introduce(self) -> None:
        replay = self.feed if isinstance(self.feed, ReplayFeed) else None
        if replay:
            replay.playing = False
        problem = await in_thread(lambda: _problem(self.state))
        card = Content.assemble(
            ("The problem\n", "bold $accent"),
            wording.harmless(problem),
            ("\n\nThe idea\n", "bold $accent"),
            _IDEA,
            (f"\n\n{_RECORDED}" if replay else "", "$warning"),
        )
        await self.app.push_screen_wait(Dialog(wording.shape(self.state.config), card, ["Start"]))
        if replay:
            replay.playing = True


def _problem(state: RunState) -> str:
    from teamrace.tasks.loading.catalogue import choose_task

    text = state.task.name
    with contextlib.suppress(UserError):
        text = choose_task(state.config).text.partition("\n\n")[0]
    better = "Higher" if state.task.goal == "max" else "Lower"
    known = wording.landmark(state, " The {} is {}.")
    return f"{' '.join(text.split())[:400]} {better} is better.{known}"
