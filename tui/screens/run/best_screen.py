"""The best answer, and each best before it: as a picture, as source, and as a diff."""

from pathlib import PurePosixPath
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from teamrace.engine.record.events import VerdictGiven
from teamrace.engine.record.state import Step
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.answer_text import answer_text, difference
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.review_words import accusations
from teamrace.tui.screens.run.run_screen import SOURCE, RunScreen
from teamrace.tui.widgets.tab_row import TabRow, tab_bindings
from teamrace.tui.widgets.text_view import TextView

_TABS = {
    "Picture": "Show the answer's picture",
    "Source": "Show the answer's source",
    "Diff": "Show how it differs from the best before it",
}


class BestScreen(RunScreen):
    AUTO_FOCUS = "TextView"
    BINDINGS: ClassVar[list[BindingType]] = [
        SOURCE,
        Binding("s", "save", "Save", tooltip="Save this answer in the working folder"),
        Binding(
            "left", "go_back(1)", "Earlier", priority=True, tooltip="Show the best before this one"
        ),
        Binding(
            "right",
            "go_back(-1)",
            "Later",
            False,
            priority=True,
            tooltip="Show the best after this one",
        ),
        Binding(
            "a",
            "other_scope",
            "Run or team",
            False,
            tooltip="Switch between the run's bests and this team's",
        ),
        *tab_bindings(_TABS),
    ]

    _back = 0
    _of_team = False
    _answer: tuple[VerdictGiven, bytes] | None = None

    def body(self) -> ComposeResult:
        yield TabRow([*_TABS])
        yield TextView()

    def chosen_event(self) -> VerdictGiven | None:
        return self._answer[0] if self._answer else None

    def version(self) -> object:
        layout = self.query_one(TabRow).active, self.query_one(TextView).size
        return self._steps[-2:], len(self.state.board.reviews), layout

    @property
    def _steps(self) -> list[Step]:
        history = (self.team if self._of_team else self.state).history
        return history[: max(1, len(history) - self._back)]

    async def load(self) -> None:
        view, tabs, steps = self.query_one(TextView), self.query_one(TabRow), self._steps
        is_first, whose = (
            self._answer is None,
            f"Team {self.team.number}'s" if self._of_team else "The run's",
        )
        self._answer = await self._fetch(steps[-1]) if steps else None
        if not self._answer:
            view.border_title = f"{whose} best"
            is_head_start = self.state.best and not self._of_team
            text = wording.best(self.state) if is_head_start else "There is no valid answer yet."
            checked = wording.checked(self.state) if is_head_start else []
            view.show([Text(wording.harmless("\n".join([text, *checked])))])
            return
        verdict = self._answer[0]
        if is_first and not verdict.picture and tabs.active == "picture":
            tabs.active = "source"
        count = len((self.team if self._of_team else self.state).history)
        view.border_title = Content.assemble(
            f"{whose} best {len(steps)} of {count}: ",
            (repr(steps[-1].score), "bold $accent"),
            f" · team {verdict.team}, agent {verdict.agent}, at {wording.clock(steps[-1].time)}",
        )
        unseen = self.state.unseen_of(verdict)
        view.border_subtitle = f"on unseen cases: {wording.score(unseen.score)}" if unseen else ""
        block = await self._block(tabs.active, *self._answer, steps[-2:-1])
        view.show([block] if tabs.active == "picture" else [*self._checks(verdict), block])

    def _checks(self, verdict: VerdictGiven) -> list[Text]:
        """The scoreboard's candidate has the checks that were made at the end too."""
        known = self.state.board.teams.get(verdict.team, {}).get(verdict.path)
        sentences = wording.checked(self.state, known or Candidate.of(verdict, verdict.score or 0))
        if not self._back:
            sentences = [*(f"⚠ {each}" for each in accusations(self.state)), *sentences]
        return [Text(wording.harmless("\n".join([*sentences, ""])))] if sentences else []

    async def _block(
        self, tab: str, verdict: VerdictGiven, data: bytes, before: list[Step]
    ) -> RenderableType:
        palette, file = self.palette, verdict.file
        if tab == "picture":
            height = self.query_one(TextView).scrollable_content_region.height
            return (
                Drawn(verdict.picture, palette.colours, height)
                if verdict.picture
                else Text("This task draws none.")
            )
        if tab == "source":
            return await in_thread(lambda: prose.source(answer_text(file, data), file, palette))
        if not (before and (earlier := await self._fetch(before[0]))):
            return Text("This is the first best, so there is none before it.")
        changes = await in_thread(
            lambda: difference(answer_text(file, earlier[1]), answer_text(file, data))
        )
        heading = f"Against {before[0].score!r}, of team {earlier[0].team}\n"
        return Text.assemble((heading, "bold"), prose.diff(changes, palette))

    async def _fetch(self, step: Step) -> tuple[VerdictGiven, bytes] | None:
        if not isinstance(verdict := await self.feed.event(step.seq), VerdictGiven):
            return None
        return verdict, await self.feed.answer(verdict.path, verdict.sha256)

    def on_tabs_tab_activated(self) -> None:
        self.repaint()

    def action_tab(self, name: str) -> None:
        self.query_one(TabRow).active = name

    def action_go_back(self, steps: int) -> None:
        count = len((self.team if self._of_team else self.state).history)
        self._back = max(0, min(self._back + steps, count - 1))
        self.repaint()

    def action_other_scope(self) -> None:
        self._of_team, self._back = not self._of_team, 0
        self._loaded = None
        self.repaint()

    def action_save(self) -> None:
        if self._answer:
            verdict, data = self._answer
            stem = f"best-{self.state.task.name}-{wording.score(verdict.score)}"
            self.save_here(stem, PurePosixPath(verdict.file).suffix, data, "--best")
