"""A conversation with a copy of an agent."""

from rich.console import RenderableType
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from teamrace.engine.client.interview import Interview, whom_to_ask
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.drawing import prose
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

_OPENING = (
    "A copy of the agent answers, from all that is in its context. It has no tools. "
    "The race does not change, and the team is not marked as helped."
)


class AskScreen(RunScreen):
    STAYS_BENEATH = True
    AUTO_FOCUS = "#question"

    _interview: Interview | None = None
    _said: list[RenderableType] = []
    _is_waiting = False

    def body(self) -> ComposeResult:
        yield TextView()
        with Horizontal(classes="asking"):
            yield Input(placeholder="Ask a question…", compact=True, id="question")
            for name, number in (("team", self.focus_on.team), ("agent", self.focus_on.agent)):
                yield Label(name)
                yield Input(str(number), restrict=r"[0-9]{0,5}", compact=True, id=name)

    def on_mount(self) -> None:
        self._show()

    async def on_unmount(self) -> None:
        if self._interview:
            await self._interview.close()

    @on(Input.Submitted)
    @work(group="ask")
    async def _ask(self) -> None:
        entry = self.query_one("#question", Input)
        question = entry.value.strip()
        entry.focus()
        if self._is_waiting or not question:
            return
        self._is_waiting = True
        try:
            interview = await self._interview_with_the_chosen()
            asked = prose.plain(f"› {question}\n", f"bold {self.palette.colours.accent}")
            entry.value = ""
            self._show(asked, Text("The copy is answering…", self.palette.colours.secondary))
            answered = await interview.ask(question)
        except (UserError, OSError) as error:
            entry.value = entry.value or question
            self._show(prose.plain(f"✗ {error}", self.palette.colours.error))
        else:
            self._said = [*self._said, asked, prose.plain(f"{answered.text}\n")]
            self._show()
        finally:
            self._is_waiting = False

    async def _interview_with_the_chosen(self) -> Interview:
        """Choosing another agent begins a new conversation. In a replay, it is of that moment."""
        typed = (self.query_one(f"#{name}", Input).value for name in ("team", "agent"))
        team, agent = whom_to_ask(self.state, *(int(text) if text else None for text in typed))
        if before := self._interview:
            if (before.team, before.agent) == (team, agent):
                return before
            await before.close()
        assert self.feed.folder
        until = self.state.seq if isinstance(self.feed, ReplayFeed) else None
        self._interview = Interview(self.feed.folder, team, agent, until)
        self._said = []
        return self._interview

    def _show(self, *last: RenderableType) -> None:
        view = self.query_one(TextView)
        who = self._interview or self.focus_on
        view.border_title = f"Ask agent {who.agent} of team {who.team}"
        view.border_subtitle = "enter asks · tab chooses another agent"
        opening = Text(f"{_OPENING}\n", self.palette.colours.secondary)
        view.show([opening, *self._said, *last], follow=True)
