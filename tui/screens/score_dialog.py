"""The app's question about which printed number is the score."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from teamrace.tui.wording import harmless


class ScoreDialog(ModalScreen[str]):
    """Its result is the metric that was chosen, or None after Escape."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, choices: dict[str, str]) -> None:
        super().__init__()
        self._choices = choices

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title = "Which number is the score?"
            box.border_subtitle = "↑↓ choose  enter takes it  esc goes back"
            yield Static("To skip this question next time, put the first word in Metric.\n")
            rows = (f"{metric}: {text}" for metric, text in self._choices.items())
            yield OptionList(*(Content(harmless(row)) for row in rows), compact=True)

    def on_mount(self) -> None:
        """Nothing is chosen at first, so that a stray Enter decides nothing."""
        self.query_one(OptionList).highlighted = None

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._choices)[event.option_index])
