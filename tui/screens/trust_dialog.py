"""The app's question about what a task wants outside the sandbox."""

from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.content import Content

from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.tasks.preparing.consent import Question

ALLOW = "Allow"


def trust_dialog(question: "Question") -> Dialog:
    """The first button has the focus, so a second press of Enter allows nothing."""
    text = Content(f"{question.text}\n\n{question.lasting}")
    return Dialog("Allow this?", text, ["Go back", ALLOW])


async def ask_to_trust(app: App[Any], question: "Question") -> bool:
    """Call it from a worker. A yes is remembered."""
    if await app.push_screen_wait(trust_dialog(question)) != ALLOW:
        return False
    try:
        question.remember_yes()
    except UserError as error:
        app.notify(harmless(str(error)), severity="error", markup=False)
        return False
    return True
