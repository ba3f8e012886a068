"""The best answer, and each best before it: as a picture, as source, as a diff, and its program."""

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
from teamrace.engine.viewing.shown_answers import Answer
from teamrace.tui import wording
from teamrace.tui.answer_words import author
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.review_words import accusations
from teamrace.tui.screens.run import answer_tabs
from teamrace.tui.screens.run.run_screen import SOURCE, RunScreen
from teamrace.tui.widgets.tab_row import TabRow, tab_bindings
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

_TABS = {
    "Picture": "Show the answer's picture",
    "Source": "Show the answer's source",
    "Diff": "Show how it differs from the best before it",
    "Program": "Show the program that made it",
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
    _answer: Answer | None = None

    def body(self) -> ComposeResult:
        yield TabRow([*_TABS])
        yield TextView()

    def first_actions(self) -> list[str]:
        return ["Source", "Save", "Earlier", "Compare"]

    def chosen_event(self) -> VerdictGiven | None:
        return self._answer.verdict if self._answer else None

    def version(self) -> object:
        layout = self.query_one(TabRow).active, self.query_one(TextView).size
        return self._shown[-2:], len(self.state.board.reviews), layout

    @property
    def _bests(self) -> list[Step | Candidate]:
        """In order. The run's begin with any head start, and end with any combined changes."""
        if self._of_team:
            return [*self.team.history]
        board = self.state.board
        start = board.head_start if board.start is board.head_start else None
        bests: list[Step | Candidate] = [*filter(None, [start]), *self.state.history]
        if board.combined and board.result is board.combined:
            bests.append(board.combined)
        return bests

    @property
    def _shown(self) -> list[Step | Candidate]:
        bests = self._bests
        return bests[: max(1, len(bests) - self._back)]

    async def load(self) -> None:
        view = self.query_one(TextView)
        tabs = self.query_one(TabRow)
        bests = self._shown
        is_first = self._answer is None
        whose = f"Team {self.team.number}'s" if self._of_team else "The run's"
        self._answer = answer = await self._fetch(bests[-1]) if bests else None
        if not answer:
            view.border_title = f"{whose} best"
            view.show([Text("There is no valid answer yet.")])
            return
        if is_first and not answer.picture and tabs.active == "picture":
            tabs.active = "source"
        last = bests[-1]
        when = f", at {wording.clock(last.time)}" if isinstance(last, Step) else ""
        view.border_title = Content.assemble(
            f"{whose} best {len(bests)} of {len(self._bests)}: ",
            (repr(last.score), "bold $accent"),
            f" · {author(answer)}{when}",
        )
        unseen = self.state.unseen_of(answer.verdict)
        view.border_subtitle = f"on unseen cases: {wording.score(unseen.score)}" if unseen else ""
        blocks = await self._blocks(tabs.active, answer, bests[-2:-1])
        view.show(blocks if tabs.active == "picture" else [*self._checks(last, answer), *blocks])

    def _checks(self, best: Step | Candidate, answer: Answer) -> list[Text]:
        """The scoreboard's candidate has the checks that were made at the end too."""
        known = best if isinstance(best, Candidate) else None
        if verdict := answer.verdict:
            known = self.state.board.teams.get(verdict.team, {}).get(verdict.path)
            known = known or Candidate.of(verdict, best.score)
        sentences = wording.checked(self.state, known)
        if not self._back:
            sentences = [*(f"⚠ {each}" for each in accusations(self.state)), *sentences]
        return [Text(wording.harmless("\n".join([*sentences, ""])))] if sentences else []

    async def _blocks(
        self, tab: str, answer: Answer, before: list[Step | Candidate]
    ) -> list[RenderableType]:
        if tab == "picture":
            height = self.query_one(TextView).scrollable_content_region.height
            picture = answer.picture
            return [
                Drawn(picture, self.palette.colours, height) if picture else Text("It has none.")
            ]
        if tab == "source":
            return [await answer_tabs.source(self, answer)]
        if tab == "program":
            return await answer_tabs.program(self, answer)
        if not (before and (earlier := await self._fetch(before[0]))):
            return [Text("This is the first best, so there is none before it.")]
        heading = Text(f"Against {before[0].score!r}, of {author(earlier)}", "bold")
        return [heading, await answer_tabs.diff(self, earlier, answer)]

    async def _fetch(self, best: Step | Candidate) -> Answer | None:
        if isinstance(best, Candidate):
            return Answer.of(self.state, best)
        verdict = await self.feed.event(best.seq)
        return Answer.judged(verdict) if isinstance(verdict, VerdictGiven) else None

    def on_tabs_tab_activated(self) -> None:
        self.repaint()

    def action_tab(self, name: str) -> None:
        self.query_one(TabRow).active = name

    def action_go_back(self, steps: int) -> None:
        count = len(self._bests)
        self._back = max(0, min(self._back + steps, count - 1))
        self.repaint()

    def action_other_scope(self) -> None:
        self._of_team, self._back = not self._of_team, 0
        self._loaded = None
        self.repaint()

    async def action_save(self) -> None:
        if not (answer := self._answer):
            return
        try:
            data = await self.feed.answer(answer.file, answer.sha256)
        except UserError as error:
            self.tell(error, is_error=True)
            return
        stem = f"best-{self.state.task.name}-{wording.score(answer.score)}"
        self.save_here(stem, PurePosixPath(answer.file).suffix, data, "--best")
