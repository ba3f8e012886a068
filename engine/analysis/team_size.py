"""`--team-size auto`."""

from collections import defaultdict

from teamrace.engine.analysis.evidence import budget_of, from_runs
from teamrace.engine.analysis.report import make_report
from teamrace.engine.analysis.samples import POOLED, samples_of
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamGroup, guided_size, split
from teamrace.engine.record.listing import list_runs
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.units import counted
from teamrace.tasks.definition.task import Task
from teamrace.tasks.loading.catalogue import lasting_name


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
        and (state.config.instructions, state.config.rounds) == (config.instructions, config.rounds)
    }
    size, why = guided_size(agents), f"the paper's guidance for {counted(agents, 'agent')}"
    why += ", as no earlier runs of this task and model compare two sizes"
    alike: dict[object, list[tuple[RunFolder, RunState]]] = defaultdict(list)
    for folder, state in runs.values():
        if any(sample.status in POOLED for sample in samples_of(state)):
            alike[budget_of(state.teams[0].spec, state.config)].append((folder, state))
    wanted = budget_of(config.specs[0], config)
    for budget in sorted(alike, key=lambda budget: (budget != wanted, -len(alike[budget]))):
        advice = make_report(from_runs(alike[budget], with_likeness=False), agents).advice
        if advice and not advice.is_alone:
            size = advice.best.size
            why = counted(len(alike[budget]), "earlier run")
            why += " of this task and model"
            if budget != wanted:
                why += " on another budget"
            why += f", which cannot yet tell it from {advice.rival.size}" if advice.rival else ""
            break
    groups = [TeamGroup(size=size, count=config.teams)] if config.teams else split(agents, size)
    shape = {"team": groups, "teams": None, "auto_size": False, "agent_count": None}
    return config.model_copy(update=shape), f"Team size {size}, from {why}."
