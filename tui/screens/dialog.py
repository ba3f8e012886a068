"""A box with some text and a row of buttons."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static


class Dialog(ModalScreen[str]):
    """Its result is the label of the button that was pressed, or None after Escape."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back"),
        Binding("right", "app.focus_next", show=False),
        Binding("left", "app.focus_previous", show=False),
    ]

    def __init__(self, title: str, text: Content, buttons: list[str]) -> None:
        super().__init__()
        self.heading = title
        self._text = text
        self._buttons = buttons

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title = Content(self.heading)
            yield Static(self._text)
            yield from self.extras()
            with Horizontal(classes="buttons"):
                for label in self._buttons:
                    yield Button(Content(label), name=label, compact=True)

    def extras(self) -> ComposeResult:
        """What a subclass shows between the text and the buttons."""
        yield from ()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)
