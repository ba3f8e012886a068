"""A box with a few fields to fill in."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Checkbox, Input, Label, Static

from teamrace.engine.config.budget_names import BUDGETS, SHARED_OUT
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError

Values = dict[str, str]


class Form(ModalScreen[bool]):
    """It stays open, with what was typed, until `act` raises no error."""

    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(False)", "Back")]

    def __init__(
        self,
        title: str,
        text: str,
        fields: dict[str, Input | Checkbox],
        verb: str,
        act: Callable[[Values], Awaitable[None]],
    ) -> None:
        """`act` gets the text of each field that is filled in or ticked, by the field's name."""
        super().__init__()
        self._heading, self._text, self._fields = title, text, fields
        self._verb, self._act = verb, act

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title = Content(self._heading)
            yield Static(Content(harmless(self._text)), classes="lead")
            for label, field in self._fields.items():
                field.compact = True
                yield Horizontal(Label(label), field, classes="field")
            yield Static(id="fault")
            with Horizontal(classes="buttons"):
                yield Button(self._verb, variant="primary", compact=True, id="act")
                yield Button("Go back", compact=True, action="screen.dismiss(False)")

    def on_mount(self) -> None:
        self.on_checkbox_changed()

    def on_checkbox_changed(self) -> None:
        for box in self.query(Checkbox):  # Its mark changes only in colour.
            box.label = "yes" if box.value else "no "

    @on(Input.Submitted)
    @on(Button.Pressed, "#act")
    async def _submit(self) -> None:
        values = {str(f.name): str(f.value).strip() for f in self._fields.values() if f.value}
        try:
            await self._act({name: value for name, value in values.items() if value})
        except (UserError, OSError) as error:
            self.query_one("#fault", Static).update(Content(harmless(f"✗ {error}")))
        else:
            self.dismiss(True)


def budget_fields(*, with_time: bool = True) -> dict[str, Input | Checkbox]:
    budgets = BUDGETS if with_time else SHARED_OUT
    return {
        names.label: Input(name=setting, placeholder=names.example)
        for setting, names in budgets.items()
    }
