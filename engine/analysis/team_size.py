"""`--team-size auto`."""

import contextlib

from teamrace.engine.analysis.report import make_report
from teamrace.engine.analysis.sources import from_runs
from teamrace.engine.config import RunConfig
from teamrace.engine.record.listing import list_runs
from teamrace.engine.teams import guided_size
from teamrace.engine.units import counted
from teamrace.tasks.catalogue import lasting_name
from teamrace.tasks.task import Task
from teamrace.verifiers.errors import UserError


def choose_team_size(config: RunConfig, task: Task, model: str) -> tuple[RunConfig, str]:
    """Also return what was chosen, and from what."""
    agents = config.agents
    runs = {
        state.began: (entry.folder, state)
        for entry in list_runs()
        if (state := entry.state)
        and (state.config.task, state.config.goal, state.task.params)
        == (lasting_name(task), config.goal, task.params)
        and (state.model and state.model.name, state.task.head_start) == (model, None)
        and state.config.instructions == config.instructions
    }
    size, why = guided_size(agents), f"the paper's guidance for {counted(agents, 'agent')}"
    why += ", as no earlier runs of this task and model compare two sizes"
    with contextlib.suppress(UserError):
        report = make_report(from_runs([*runs.values()], with_likeness=False), agents)
        if (advice := report.advice) and not advice.is_alone:
            size, why = (
                advice.best.size,
                f"{counted(len(runs), 'earlier run')} of this task and model",
            )
            why += f", which cannot yet tell it from {advice.rival.size}" if advice.rival else ""
    shape = {
        "team_size": size,
        "teams": config.teams or agents // size,
        "auto_size": False,
        "agent_count": None,
    }
    return config.model_copy(update=shape), f"Team size {size}, from {why}."
