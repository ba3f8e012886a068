"""Resume a run from the app."""

from typing import TYPE_CHECKING, Any

from textual.app import App

from teamrace.engine.config.config_file import in_words
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread
from teamrace.tui import wording
from teamrace.tui.screens.form import Form, Values, budget_fields
from teamrace.tui.screens.trust_dialog import ask_to_trust
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.tasks.preparing.consent import Question


async def offer_to_resume(app: App[Any], folder: RunFolder) -> bool:
    """Whether it was resumed."""

    async def resume(budget: Values) -> None:
        from teamrace.engine.client.launch import start_detached
        from teamrace.engine.client.prompter import Prompter
        from teamrace.engine.client.resuming import prepare_resume

        if launch := await in_thread(lambda: prepare_resume(folder, budget, in_words, Prompter())):
            start_detached(launch)

    try:
        state = folder.state()
        question = await in_thread(lambda: _question_about(state.config))
    except UserError as error:
        app.notify(wording.harmless(str(error)), severity="error", markup=False)
        return False
    if question and not await ask_to_trust(app, question):
        return False
    text = (
        f"Its budget is {wording.budget(state.config)}, and {state.budget_share(state.raced):.0%} "
        "is spent. To raise it, give a new total, or an amount to add after a +."
    )
    return await app.push_screen_wait(
        Form("Resume the run", text, budget_fields(), "Resume", resume)
    )


def _question_about(config: RunConfig) -> "Question | None":
    """The task may by now want more than it was allowed. The form reports any other fault."""
    from teamrace.tasks.loading.catalogue import choose_task
    from teamrace.tasks.preparing.consent import question_about

    try:
        return question_about([choose_task(config)], confined=config.sandbox)
    except UserError:
        return None
