"""The live screen as an audience sees it: with an opening card, captions and a picture."""

import asyncio
import contextlib
import time
from collections import Counter

from rich.console import RenderableType
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from teamrace.engine.record.state import RunState
from teamrace.engine.threads import in_thread
from teamrace.engine.units import counted
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.engine.viewing.shown_answers import Answer
from teamrace.tui import wording
from teamrace.tui.captions import Narrator
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.palette import palette_of
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.run.feed_screen import PAINT_SECONDS, Focus, Screens
from teamrace.tui.screens.run.live_screen import LiveScreen
from teamrace.tui.screens.run.steering import send
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.picture import Picture

_IDEA = (
    "Agents who share notes can get further, but they drift towards one approach. So several "
    "small teams race. Teammates share a forum, and teams share nothing."
)
_AT_FIRST = "Each agent starts alone. Only a score that the verifier has checked counts."
_STORY_DELAY, _ROOM_FOR_THREE, _LONGEST_PROBLEM = 4, 160, 300


class BestPicture(Widget):
    BORDER_TITLE = "The best so far"
    DEFAULT_CLASSES = "box"

    picture: Picture | None = None

    def render(self) -> RenderableType:
        colours = palette_of(self.app).colours
        return Drawn(self.picture, colours, self.size.height) if self.picture else ""


class PresentScreen(LiveScreen):
    """It shows the team that has the latest news, until the user chooses one."""

    def __init__(self, feed: Feed, focus: Focus, screens: Screens) -> None:
        super().__init__(feed, focus, screens)
        self._narrator = Narrator()
        self._captions = Static(id="captions")
        self._picture = BestPicture()
        self._drawn: object = None
        self._was_at_end = False
        if isinstance(feed, ReplayFeed):
            feed.playing = False

    def body(self) -> ComposeResult:
        yield Horizontal(self._plot, self._picture, self._board, id="standings")
        yield self._captions
        yield self._grid

    def begin(self) -> None:
        self._introduce()

    def paint(self) -> None:
        self._show_caption()
        super().paint()
        has_room = self.size.width >= _ROOM_FOR_THREE
        self._board.display = has_room or not self._picture.display
        is_at_end = isinstance(self.feed, ReplayFeed) and self.feed.at_end
        if is_at_end and not self._was_at_end:
            self.set_timer(_STORY_DELAY, self.conclude)
        self._was_at_end = is_at_end

    def _show_caption(self) -> None:
        focus = self.focus_on
        chosen = focus.team if focus.is_chosen else None
        text = Content.styled(_AT_FIRST, "bold")
        if caption := self._narrator.caption(self.state, time.monotonic(), chosen):
            if self.is_active and focus.team != caption.team:
                focus.team = caption.team
                focus.agent = 1
            style = "bold $accent" if caption.is_gain else "bold $primary"
            text = Content.assemble(
                (wording.harmless(caption.headline), style), "\n", wording.harmless(caption.detail)
            )
        if text != self._captions.content:
            self._captions.update(text, layout=False)

    async def load(self) -> None:
        await super().load()
        best = self.state.best
        if best == self._drawn:
            return
        self._drawn = best
        event = await self.feed.event(best.seq) if best and best.team else None
        picture = Answer.of(self.state, best, event).picture if best else None
        self._picture.picture = picture
        self._picture.display = bool(picture or not best)
        self._picture.refresh()

    def conclude(self) -> None:
        is_over = self.feed.at_end if isinstance(self.feed, ReplayFeed) else self.state.winner
        if self.is_active and is_over and self.feed.folder:
            self.open("story")
        elif not isinstance(self.feed, ReplayFeed):
            super().conclude()

    @work
    async def _introduce(self) -> None:
        """A replay waits behind the card, and so does a race that was started for the audience."""
        state = self.state
        replay = self.feed if isinstance(self.feed, ReplayFeed) else None
        problem = await in_thread(lambda: _problem(state))
        parts = {
            "The problem": problem,
            "The idea": _IDEA,
            "This race": _this_race(replay.whole if replay else state, is_recorded=bool(replay)),
        }
        card = Content("\n\n").join(
            Content.assemble((f"{heading}\n", "bold $accent"), wording.harmless(text))
            for heading, text in parts.items()
        )
        if replay and replay.provenance:
            card += Content.styled(f" {replay.provenance}", "$warning")
        title = wording.harmless(state.task.name)
        await self.app.push_screen_wait(Dialog(title, card, ["Start"]))
        if replay:
            replay.playing = True
        elif not (self.state.spent.turns or self.state.config.debug):
            await self._start_the_clock()

    async def _start_the_clock(self) -> None:
        while self.feed.is_live and self.state.status == "loading":
            await asyncio.sleep(PAINT_SECONDS)
        if self.feed.may_command and "person" in self.state.pauses:
            await send(self, "continue")


def _problem(state: RunState) -> str:
    from teamrace.tasks.loading.catalogue import choose_task

    text = state.config.goal or f"The task is {state.task.name}."
    with contextlib.suppress(UserError):
        text = choose_task(state.config).text.partition("\n\n")[0]
    better = "Higher" if state.task.goal == "max" else "Lower"
    known = wording.landmark(state, " The {} is {}.")
    return f"{shorten(' '.join(text.split()), _LONGEST_PROBLEM)} {better} is better.{known}"


def _this_race(state: RunState, *, is_recorded: bool) -> str:
    sizes = Counter(team.spec.size for team in state.teams)
    racers = " and ".join(
        f"{counted(count, 'team')} of {size}" if size > 1 else counted(count, "solo agent")
        for size, count in sizes.items()
    )
    model = f", on {state.model.name}" if state.model else ""
    when = "A recording" if is_recorded else "Live"
    text = f"{when}: {racers}{model}. The budget is {wording.budget(state.config)}."
    if start := state.board.head_start:
        text += f"\nAgents start from an earlier answer, which scores {wording.score(start.score)}."
    return text
