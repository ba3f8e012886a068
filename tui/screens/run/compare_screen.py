"""Any two answers of a run, side by side: their scores, values, pictures, sources and a diff."""

import io
from dataclasses import replace
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from teamrace.engine.record.events import VerdictGiven
from teamrace.engine.viewing.shown_answers import Answer, answers_of
from teamrace.tasks.definition.manifest import beats
from teamrace.tui import wording
from teamrace.tui.answer_words import author
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.screens.run import answer_tabs
from teamrace.tui.screens.run.judging import judge_aside
from teamrace.tui.screens.run.run_screen import SOURCE, RunScreen
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.tab_row import TabRow, tab_bindings
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

_TABS = {
    "Picture": "Show both pictures",
    "Source": "Show both sources",
    "Diff": "Show how the right answer differs from the left",
    "Program": "Show the programs that made them",
}
_NOT_DRAWN = "No picture was kept, since it was not its team's best. d has the scorer draw it."


class CompareScreen(RunScreen):
    """It lists the answers as they were when it was opened."""

    AUTO_FOCUS = "#right"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "side('left')", "Left", priority=True, tooltip="Choose the left answer"),
        Binding(
            "right", "side('right')", "Right", priority=True, tooltip="Choose the right answer"
        ),
        Binding("pagedown", "page(1)", "Scroll", priority=True, tooltip="Scroll both answers"),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("d", "draw", "Draw", False, tooltip="Have the scorer draw the missing pictures"),
        SOURCE,
        *tab_bindings(_TABS),
    ]

    _answers: list[Answer] | None = None

    def body(self) -> ComposeResult:
        left = Rows("Left")
        left.id = "left"
        right = Rows("Right")
        right.id = "right"
        yield Horizontal(left, right, id="choices")
        yield Static(classes="columns")
        yield TabRow([*_TABS])
        yield Horizontal(TextView(), TextView(), classes="fill")

    def first_actions(self) -> list[str]:
        return []

    @property
    def _keys(self) -> list[int]:
        return [rows.key for rows in self.query(Rows) if rows.key is not None]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "draw":
            return self.feed.folder is not None
        return super().check_action(action, parameters)

    def chosen_event(self) -> VerdictGiven | None:
        key = self.focused.key if isinstance(self.focused, Rows) else None
        return self._answers[key].verdict if self._answers and key is not None else None

    def version(self) -> object:
        return self._keys, self.query_one(TabRow).active, self.query(TextView).first().size

    async def load(self) -> None:
        if self._answers is None:
            self._list(await answers_of(self.feed))
        left, right = self.query(TextView)
        if not self._answers:
            self.query_one(".columns", Static).update("There is no answer yet.")
            return
        pair = [self._answers[key] for key in self._keys]
        tab = self.query_one(TabRow).active
        self.query_one(".columns", Static).update(self._summary(*pair))
        right.display = tab != "diff"
        if tab == "diff":
            left.border_title = f"From {author(pair[0])} to {author(pair[1])}"
            left.show([await answer_tabs.diff(self, *pair)])
            return
        for view, answer, other in zip((left, right), pair, reversed(pair), strict=True):
            view.border_title = f"{author(answer)}: {_ruling(answer, 10)}"
            facts = _facts(answer, other)
            rows = view.scrollable_content_region.height - len(facts)
            view.show([*facts, *await self._blocks(tab, answer, rows)])

    def _list(self, answers: list[Answer]) -> None:
        """It begins with the best, beside the best of another team if there is one."""
        self._answers = answers
        digits = wording.digits_for(answer.score for answer in answers)
        rulings = [_ruling(answer, digits) for answer in answers]
        width = max(map(len, rulings), default=0)
        texts = [Text(f"{a:<{width}}  {author(b)}") for a, b in zip(rulings, answers, strict=True)]
        files = [answer.file for answer in answers]
        bests = [self.state.board.result, *self.state.board.bests()]
        places = [files.index(best.file) for best in bests if best and best.file in files]
        first, second, *_ = [*dict.fromkeys([*places, *range(len(answers))]), 0, 0]
        for rows, place in zip(self.query(Rows), (first, second), strict=True):
            rows.show([*enumerate(texts)])
            rows.go_to(place)
        if not any(answer.picture for answer in answers):
            self.query_one(TabRow).active = "source"

    def _summary(self, left: Answer, right: Answer) -> Content:
        if left.sha256 == right.sha256:
            return Content("The two answers are the same.")
        if left.score is None or right.score is None:
            return Content("Only an answer that has a score can be better.")
        if left.score == right.score:
            return Content("The two answers differ, and have the same score.")
        side = "left" if beats(self.state.task.goal, left.score, right.score) else "right"
        text = f"The {side} one scores better, by {abs(left.score - right.score):.3g}."
        if self.state.task.baseline.needs_confirming:
            text += " Scores vary, so that may be noise."
        return Content(text)

    async def _blocks(self, tab: str, answer: Answer, rows: int) -> list[RenderableType]:
        if tab == "source":
            return [await answer_tabs.source(self, answer)]
        if tab == "program":
            return await answer_tabs.program(self, answer)
        if answer.picture:
            return [Drawn(answer.picture, self.palette.colours, rows)]
        draws = any(each.picture for each in self._answers or ())
        return [Text(_NOT_DRAWN if draws and answer.score is not None else "It has no picture.")]

    def on_option_list_option_highlighted(self) -> None:
        self.repaint()

    def on_tabs_tab_activated(self) -> None:
        self.repaint()

    def action_tab(self, name: str) -> None:
        self.query_one(TabRow).active = name

    def action_side(self, side: str) -> None:
        self.query_one(f"#{side}").focus()

    def action_page(self, pages: int) -> None:
        for view in self.query(TextView):
            view.scroll_relative(y=pages * view.size.height, animate=False)

    @work(exclusive=True, group="draw")
    async def action_draw(self) -> None:
        answers = self._answers or []
        for key in self._keys:
            answer = answers[key]
            if answer.picture or answer.score is None:
                continue
            try:
                data = await self.feed.answer(answer.file, answer.sha256)
                verdict = await judge_aside(self, io.BytesIO(data))
            except UserError as error:
                self.tell(error, is_error=True)
                return
            if not verdict.picture:
                self.tell(f"The scorer drew nothing. {verdict.feedback}")
            answers[key] = replace(answer, picture=verdict.picture)
            self._loaded = None
            self.repaint()


def _ruling(answer: Answer, digits: int) -> str:
    if answer.score is None and answer.verdict:
        return answer.verdict.outcome
    return wording.score(answer.score, digits)


def _facts(answer: Answer, other: Answer) -> list[Text]:
    """What the verifier said of it, and each value with its difference from the other's."""
    lines = [answer.verdict.feedback] if answer.verdict and answer.verdict.feedback else []
    for name, value in answer.values.items():
        gap = value - other.values.get(name, value)
        lines.append(f"{name}: {value:g} ({gap:+.3g})" if gap else f"{name}: {value:g}")
    return [prose.plain(line) for line in lines]
