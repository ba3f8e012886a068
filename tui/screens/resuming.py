"""Resume a run from the app."""

from typing import Any

from textual.app import App

from teamrace.engine.config_file import in_words
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread
from teamrace.tui import wording
from teamrace.tui.screens.form import Form, Values, budget_fields
from teamrace.verifiers.errors import UserError


async def offer_to_resume(app: App[Any], folder: RunFolder) -> bool:
    """Whether it was resumed."""

    async def resume(budget: Values) -> None:
        from teamrace.engine.race.launch import start_detached
        from teamrace.engine.race.resume import resume_run

        await in_thread(
            lambda: start_detached(resume_run(folder, budget, in_words, lambda _: None))
        )

    try:
        state = folder.state()
    except UserError as error:
        app.notify(wording.harmless(str(error)), severity="error", markup=False)
        return False
    text = (
        f"Its budget is {wording.budget(state.config)}, and {state.budget_share(state.raced):.0%} "
        "is spent. To raise it, give a new total, or an amount to add after a +."
    )
    return await app.push_screen_wait(
        Form("Resume the run", text, budget_fields(), "Resume", resume)
    )
