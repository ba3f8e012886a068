"""Order the draft of a benchmark, for a race that cannot start without one."""

from teamrace.engine.client.found_commands import NeedsBenchmarkError
from teamrace.engine.client.new_draft import (
    DRAFT_SETTINGS,
    USUAL_TURNS,
    draft_config,
    prepare_draft,
)
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.run.engine_start import Launch
from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tasks.finding.saved import new_benchmark_folder


def prepare_benchmark_draft(
    need: NeedsBenchmarkError, race: RunConfig, prompter: Prompter
) -> Launch:
    """The drafting has the race's model. Its budget is its own, but within the race's dollars."""
    settings = race.as_settings() | {"task": str(need.repository)}
    order = DraftOrder(
        kind="benchmark",
        sentence=str(race.goal),
        paths=[str(need.repository)],
        out=str(new_benchmark_folder(need.repository)),
        build=need.commands.build,
        check=need.commands.check,
        race=settings,
    )
    keys = {key.partition(".")[0] for key in DRAFT_SETTINGS} - (BUDGETS.keys() - {"dollars"})
    own = {key: value for key, value in (settings | race.secret_settings()).items() if key in keys}
    prompter.tell(
        f"An agent will write the benchmark, in up to {USUAL_TURNS} turns. Those are not taken "
        "from the race's budget."
    )
    return prepare_draft(draft_config(order, own | {"agent_turns": USUAL_TURNS}, str), prompter)
