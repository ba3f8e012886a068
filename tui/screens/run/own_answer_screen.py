"""Have the scorer, as it is now, judge an answer of the user's own. The run does not change."""

import io
import os
from collections.abc import Iterator
from typing import ClassVar
from weakref import WeakKeyDictionary

from rich.console import RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from teamrace.engine.viewing.feed import Feed
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.screens.run.judging import judge_aside
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.verdict import Verdict

_ABOUT = (
    "Give the path of an answer, or type it if it is JSON, and press Enter. "
    "The scorer judges it as the task's files are now. It does not count in the race."
)
_LEAST_PICTURE_ROWS = 8

_last_given = WeakKeyDictionary[Feed, str]()
"""So that the same answer is judged again after each edit of the scorer."""


class OwnAnswerScreen(RunScreen):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "change", "Another answer", tooltip="Give another answer, or judge again")
    ]

    def body(self) -> ComposeResult:
        given = _last_given.get(self.feed, "")
        yield Input(given, placeholder='answer.json, or {"value": 1}', compact=True)
        yield TextView()

    def first_actions(self) -> list[str]:
        return ["Another answer", "Edit the scorer"]

    def on_mount(self) -> None:
        self._show("An answer of your own", [Text(_ABOUT)])
        self.call_after_refresh(self.on_input_submitted)

    def action_change(self) -> None:
        self.query_one(Input).focus()

    @work(exclusive=True, group="judge")
    async def on_input_submitted(self) -> None:
        if not (given := self.query_one(Input).value.strip()):
            return
        _last_given[self.feed] = given
        path = os.path.expanduser(given)
        is_json = given[0] in "{[" and not os.path.exists(path)
        self._show("Judging…", [])
        try:
            verdict = await judge_aside(self, io.BytesIO(given.encode()) if is_json else path)
        except UserError as error:
            self._show("Not judged", [prose.plain(f"✗ {error}", self.palette.colours.error)])
            return
        self._show("Its verdict, which does not count in the race", [*self._blocks(verdict)])
        self.query_one(TextView).focus()

    def _show(self, title: str, blocks: list[RenderableType]) -> None:
        view = self.query_one(TextView)
        view.border_title = title
        view.show(blocks)

    def _blocks(self, verdict: Verdict) -> Iterator[RenderableType]:
        colours = self.palette.colours
        rulings = {
            "valid": f"✓ Valid. The score is {verdict.score!r}.",
            "invalid": "✗ Invalid.",
            "failure": "✗ The verifier failed.",
        }
        style = colours.success if verdict.valid else colours.error
        yield Text(rulings[verdict.outcome], f"bold {style}")
        values = [f"{name}: {value:g}" for name, value in verdict.values.items()]
        yield from map(prose.plain, filter(None, [verdict.feedback, verdict.touches, *values]))
        if verdict.printed:
            yield Text("\nThe scorer printed:", colours.secondary)
            yield prose.plain(verdict.printed.rstrip())
        if verdict.picture_fault:
            yield prose.plain(f"Its picture is left out: {verdict.picture_fault}", colours.warning)
        if verdict.picture:
            rows = max(_LEAST_PICTURE_ROWS, self.query_one(TextView).size.height - 4)
            yield Drawn(verdict.picture, colours, rows)
