"""How a run ended, and where its best answer is."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.viewing.shown_answers import Finding
from teamrace.tui import wording
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.widgets.finding_preview import FindingPreview

REPORT, STORY = "Report", "Story"
COMBINE = "Combine"
BEST = "Best"
NEXT_ROUND = "Next round"
PANES, RESUME, NEW_RACE, QUIT = "Look around", "Resume", "New race", "Quit"

_USUAL_WIDTH = 78
_FRAME = 8
"""With the room that is kept for a scrollbar, which would otherwise wrap the path."""
_OTHER_ROWS = 8
"""The frame, the buttons and the gaps around the preview."""
_LEAST_PREVIEW, _MOST_PREVIEW = 5, 16


class ResultScreen(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", f"dismiss({QUIT!r})", "Quit"),
        Binding("n", f"dismiss({NEW_RACE!r})", "New race"),
        Binding("N", f"dismiss({NEXT_ROUND!r})", "Next round"),
        Binding("b", f"dismiss({BEST!r})", "Best"),
        Binding("c", "copy", "Copy the path"),
    ]

    def __init__(self, folder: RunFolder, state: RunState, finding: Finding | None) -> None:
        title = f"The run {state.status}" if state.ended else "The run was lost"
        first = [REPORT] if state.config.is_comparison and state.ended else []
        if wording.can_combine(state):
            first.append(COMBINE)
        result = state.board.result
        self._report = _report(folder, state)
        self._path = str(folder.path / result.file) if result else ""
        self._apply = wording.how_to_apply(folder, state)
        super().__init__(title, self._report, [*first, STORY, PANES, RESUME, NEW_RACE, QUIT])
        self._preview = FindingPreview(finding) if finding else None

    def extras(self) -> ComposeResult:
        if self._preview:
            yield self._preview

    def on_resize(self) -> None:
        """The box grows to hold the path on one line. Where it cannot, the path's start is cut."""
        if not self._path:
            return
        parts = [("The best answer is in (c copies the path)", self._path)]
        parts += [("To apply it, in the repository:", self._apply)] if self._apply else []
        width = max(_USUAL_WIDTH, *(len(text) + _FRAME for _, text in parts))
        room = min(width, self.size.width) - _FRAME
        lines = [self._report, Content()]
        for label, text in parts:
            is_cut = text == self._path and len(text) > room
            shown = f"…{text[1 - room :]}" if is_cut else text
            lines += [Content.styled(label, "$secondary"), Content(wording.harmless(shown))]
        box = self.query_one(VerticalScroll)
        box.styles.width = width
        box.border_subtitle = "N starts the next round from the best"
        content = Content("\n").join(lines)
        self.query_one(Static).update(content)
        if self._preview:
            spare = self.size.height - _OTHER_ROWS - content.get_height({}, room)
            self._preview.display = spare >= _LEAST_PREVIEW
            self._preview.styles.height = max(0, min(spare, _MOST_PREVIEW))

    def action_copy(self) -> None:
        if self._path:
            self.app.copy_to_clipboard(self._path)
            self.notify("The path is on the clipboard. It is also printed when you quit.")


def _report(folder: RunFolder, state: RunState) -> Content:
    went_well = state.status in ("finished", "stopped")
    lines = [
        (state.reason or folder.lost_reason, "" if went_well else "$error"),
        ("", ""),
        (wording.best(state, rounded=True), "bold $accent"),
        *((sentence, "") for sentence in wording.checked(state)),
        *([(touched, "")] if (touched := wording.what_it_touches(folder, state)) else []),
        (f"{wording.clock(state.elapsed())}, {wording.spending(state.spent)}.", "$secondary"),
    ]
    return Content("\n").join(
        Content.styled(wording.harmless(text), style) for text, style in lines
    )
