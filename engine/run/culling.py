"""Stop trailing teams at checkpoints, and give their budget to the leaders."""

import math
from collections.abc import Sequence

from teamrace.engine.config.budget_names import SHARED_OUT
from teamrace.engine.record import events
from teamrace.engine.record.events import Culled
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.state import RunState, Spent, TeamState
from teamrace.tasks.definition.manifest import sign_of

CHECKPOINTS = (0.25, 0.5)
"""Shares of the whole budget. The trailing half goes at each."""


def trailing(merits: Sequence[float]) -> list[int]:
    """The indexes of the worse half, where higher is better. A tie with a leader stays."""
    bar = sorted(merits)[len(merits) // 2]
    return [place for place, merit in enumerate(merits) if merit < bar]


class Culler:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._totals: dict[str, float] = {}

    def follow(self, state: RunState, event: events.AnyEvent) -> None:
        if isinstance(event, events.ModelReady | events.BudgetChanged):
            self._totals = {name: _total(state, name) for name in SHARED_OUT}
        is_due = isinstance(event, events.Turn | events.ToolResult) and state.checkpoints < len(
            CHECKPOINTS
        )
        if is_due and self._share(state) >= CHECKPOINTS[state.checkpoints]:
            self._recorder.follow_with(cull(state))

    def _share(self, state: RunState) -> float:
        shares = [_used(state.spent, name) / total for name, total in self._totals.items() if total]
        seconds = state.config.seconds
        return max([state.raced / seconds if seconds else 0, *shares])


def cull(state: RunState) -> Culled:
    """Drop the trailing teams, and share out their turns, tokens and dollars."""
    racing = [team for team in state.teams if not team.stopped]
    sign = sign_of(state.task.goal)
    scores = [team.practice if team.best is None else team.best_score for team in racing]
    dropped = [racing[n] for n in trailing([-math.inf if s is None else sign * s for s in scores])]
    gone = {team.number for team in dropped}
    specs = {team.number: team.spec for team in racing if team.number not in gone}
    for name, names in SHARED_OUT.items():
        freed = sum(max(0, _allowed(team, name) - _used(team.spent, name)) for team in dropped)
        agents = sum(spec.size for spec in specs.values())
        for number, spec in specs.items():
            # What does not divide evenly is left for the next team.
            more = freed / agents if name == "dollars" else int(freed // agents)
            freed -= more * spec.size
            agents -= spec.size
            if now := getattr(spec, names.in_spec):
                specs[number] = spec.model_copy(update={names.in_spec: now + more})
    return Culled(teams=sorted(gone), specs=specs)


def _total(state: RunState, name: str) -> float:
    if not all(getattr(team.spec, SHARED_OUT[name].in_spec) for team in state.teams):
        return 0
    return sum(_used(t.spent, name) if t.stopped else _allowed(t, name) for t in state.teams)


def _allowed(team: TeamState, name: str) -> float:
    return float((getattr(team.spec, SHARED_OUT[name].in_spec) or 0) * team.spec.size)


def _used(spent: Spent, name: str) -> float:
    return float(getattr(spent, SHARED_OUT[name].in_spent))
