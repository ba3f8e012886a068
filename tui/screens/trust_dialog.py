"""The app's question about what a task wants outside the sandbox."""

from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button

from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.tasks.preparing.consent import Question

ALLOW = "Allow"


class TrustDialog(Dialog):
    """It opens at the top of a long list, and a second press of Enter allows nothing."""

    AUTO_FOCUS = ""

    def __init__(self, question: "Question") -> None:
        text = Content(f"{question.text}\n\n{question.lasting}")
        super().__init__("Allow this?", text, ["Go back", ALLOW])

    def on_mount(self) -> None:
        self.query(Button).first().focus(scroll_visible=False)
        self.query_one(VerticalScroll).border_subtitle = "↑↓ scroll  ←→ choose  esc goes back"


async def ask_to_trust(app: App[Any], question: "Question") -> bool:
    """Call it from a worker. A yes is remembered."""
    if await app.push_screen_wait(TrustDialog(question)) != ALLOW:
        return False
    try:
        question.remember_yes()
    except UserError as error:
        app.notify(harmless(str(error)), severity="error", markup=False)
        return False
    return True
