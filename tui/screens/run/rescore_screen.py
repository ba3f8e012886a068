"""Stored submissions, scored again with the scorer as it is now, beside their first verdicts."""

import time
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Static

from teamrace.engine.client.rescore_preview import Rescored, adopt, preview
from teamrace.engine.record.events import VerdictGiven
from teamrace.tasks.preparing.consent import NotAllowedError
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.messages import Watch
from teamrace.tui.screens.run.run_screen import SOURCE, RunScreen
from teamrace.tui.screens.trust_dialog import ask_to_trust
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

MOST_ROWS = 1000


class RescoreScreen(RunScreen):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "adopt", "Use these scores", tooltip="Go on from the corrected scores"),
        SOURCE,
    ]

    _results: list[Rescored] = []
    _is_whole = False

    def body(self) -> ComposeResult:
        yield Static(wording.rescore_row(wording.RESCORE_COLUMNS), classes="columns")
        yield Container(Rows("Scoring again…"), TextView(), classes="split")

    def first_actions(self) -> list[str]:
        return ["Use these scores"]

    def chosen_event(self) -> VerdictGiven | None:
        key = self.query_one(Rows).key
        return None if key is None else self._results[key].before

    def on_mount(self) -> None:
        self._score()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._is_whole if action == "adopt" else super().check_action(action, parameters)

    @work
    async def _score(self) -> None:
        assert self.feed.folder
        self._results, shown_at = [], 0.0
        try:
            async for result in preview(self.feed.folder):
                self._results.append(result)
                if time.monotonic() > shown_at + 1:
                    shown_at = time.monotonic()
                    self._show(" so far")
        except (UserError, OSError) as error:
            if isinstance(error, NotAllowedError) and await ask_to_trust(self.app, error.question):
                self._score()
                return
            self.query_one(Rows).border_title = "Not scored"
            self.query_one(TextView).show([prose.plain(f"✗ {error}", self.palette.colours.error)])
            return
        self._is_whole = bool(self._results)
        self._show("")
        self.refresh_bindings()

    def _show(self, progress: str) -> None:
        rows, changed = self.query_one(Rows), sum(each.has_changed for each in self._results)
        ordered = sorted(enumerate(self._results), key=lambda pair: not pair[1].has_changed)
        rows.border_title = f"{changed:,} of {len(self._results):,} changed{progress}"
        rows.show(
            [
                (n, Text(wording.rescore_row(wording.rescore_cells(each.before, each.now))))
                for n, each in ordered[:MOST_ROWS]
            ]
        )

    def on_option_list_option_highlighted(self) -> None:
        if (key := self.query_one(Rows).key) is not None:
            result = self._results[key]
            before = prose.event_blocks(result.before, self.palette) if result.before else []
            self.query_one(TextView).show(
                [*before, Text(), *prose.event_blocks(result.now, self.palette)]
            )

    @work
    async def action_adopt(self) -> None:
        folder, was_live = self.feed.folder, self.feed.is_live
        assert folder
        try:
            await adopt(folder, [each.now for each in self._results])
        except UserError as error:
            self.tell(error, is_error=True)
            return
        if was_live:
            self.tell("The run is paused while its scores are corrected. Space continues it.")
            self.app.pop_screen()
        else:
            self.tell("The corrected scores count now.")
            self.post_message(Watch(folder))
