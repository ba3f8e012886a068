"""Change the budget of a run that has begun."""

from collections.abc import Callable, Mapping
from typing import Any

from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.record.events import BudgetChanged
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.units import format_duration
from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.toml_file import validated


def change_budget(
    state: RunState,
    settings: Mapping[str, str | float],
    name_of: Callable[[str], str],
    team: TeamState | None = None,
    *,
    is_ending: bool = False,
) -> BudgetChanged:
    """Each setting is a new total, or after a +, an amount to add.

    A total below what is spent is refused, unless the change `is_ending` the run on purpose.
    """
    teams = [team] if team else [each for each in state.teams if not each.stopped]
    config = state.config
    specs = {each.number: each.spec for each in teams}
    for key, given in settings.items():
        if key not in BUDGETS:
            raise UserError(f"There is no budget {key}.", suggest(key, BUDGETS))
        if key == "time" and team:
            raise UserError("All teams share one clock.", "Add time to the whole run.")
        text = str(given).strip()
        values = {"task": config.task, key: text.removeprefix("+").removeprefix("$")}
        amount = getattr(validated(RunConfig, values, name_of), key)
        adds = text.startswith("+")
        in_spec = BUDGETS[key].in_spec
        has_one = in_spec and any(getattr(spec, in_spec) for spec in specs.values())
        if adds and not (has_one or getattr(config, key)):
            raise UserError(f"The run has no {name_of(key)} to add to.", "Give a total.")
        if not (adds or is_ending):
            _refuse_if_spent(state, team, key, amount, name_of)
        before = getattr(config, key)
        if not team:
            config = _with_total(config, key, amount, adds)
        # Teams keep what culling or a person gave them, so a new total changes each by as much.
        if before and not (adds or team) and (key == "dollars" or state.checkpoints):
            amount, adds = amount - before, True
        if in_spec:
            specs = _shared_out(state, specs, key, amount, adds, is_whole_run=not team)
    changes = ", ".join(f"{key.replace('_', ' ')} {given}" for key, given in settings.items())
    return BudgetChanged(
        team=team and team.number,
        config=config,
        specs=specs,
        text=f"a person changed the budget: {changes}",
    )


def _refuse_if_spent(
    state: RunState, team: TeamState | None, key: str, total: float, name_of: Callable[[str], str]
) -> None:
    if key == "time":
        spent = state.raced
        words = format_duration(spent)
    elif key == "dollars":
        spent = (team or state).spent.dollars
        words = f"${spent:.4f}"
    else:
        agents = [agent for each in ([team] if team else state.teams) for agent in each.agents]
        spent = sum(getattr(agent.spent, BUDGETS[key].in_spent) for agent in agents) / len(agents)
        words = f"{spent:,.0f} an agent"
    if total < spent:
        raise UserError(
            f"The {'team' if team else 'run'} has already spent {words}, "
            f"which is more than that {name_of(key)}.",
            "Give a larger total, or put + before an amount to add it.",
        )


def _shared_out(
    state: RunState,
    specs: dict[int, TeamSpec],
    key: str,
    amount: float,
    adds: bool,
    *,
    is_whole_run: bool,
) -> dict[int, TeamSpec]:
    """Turns and tokens are each agent's. Dollars are split among the teams that still race."""
    if key != "dollars":
        in_spec = BUDGETS[key].in_spec
        return {n: _with_share(spec, in_spec, amount, adds) for n, spec in specs.items()}
    if is_whole_run and not adds:
        amount -= sum(team.spent.dollars for team in state.teams if team.stopped)
    worth = sum(spec.agents_worth for spec in specs.values())
    return {
        number: spec  # A team that pays by the hour has the clock for its limit.
        if spec.dollars_a_second
        else _with_share(spec, key, amount * spec.agents_worth / worth / spec.size, adds)
        for number, spec in specs.items()
    }


def spent_budget(state: RunState) -> tuple[str, str] | None:
    """The setting that leaves the run nothing to do, and how much of it is spent."""
    if state.time_is_up:
        setting = "time" if state.config.seconds == state.config.time else "dollars"
        return setting, format_duration(state.raced)
    if any(team.has_rounds_left for team in state.teams):
        return None
    agents = [(a, team.spec) for team in state.teams if not team.stopped for a in team.agents]
    if any(agent.doing != "done" and agent.spent.share_of(spec) < 1 for agent, spec in agents):
        return None
    for agent, spec in agents:
        if spec.turns and agent.spent.turns >= spec.turns:
            return "agent_turns", f"{spec.turns:,}"
        if spec.tokens and agent.spent.output_tokens >= spec.tokens:
            return "agent_tokens", f"{spec.tokens:,}"
    return "dollars", f"${state.spent.dollars:.4f}"


def _with_total(config: RunConfig, key: str, amount: float, adds: bool) -> RunConfig:
    def total(now: float | None) -> float | None:
        return (now and now + amount) if adds else amount

    update: dict[str, Any] = {key: total(getattr(config, key))}
    update["team"] = [
        group.model_copy(update={key: total(own)}) if (own := getattr(group, key, None)) else group
        for group in config.team
    ]
    return config.model_copy(update=update)


def _with_share(spec: TeamSpec, key: str, amount: float, adds: bool) -> TeamSpec:
    now = getattr(spec, key)
    least = 1e-9 if key == "dollars" else 1  # A budget of 0 would mean that there is none.
    return spec.model_copy(update={key: (now and max(least, now + amount)) if adds else amount})
