"""A team as a sample, and the samples of a run."""

from dataclasses import dataclass, replace
from typing import Literal

from teamrace.engine.record.state import RunState, TeamState
from teamrace.tasks.definition.manifest import sign_of
from teamrace.verifiers.common.text import shorten

Status = Literal["ok", "no_answer", "lost", "helped", "culled", "starved", "unfinished", "shared"]
POOLED: tuple[Status, ...] = ("ok", "no_answer")


@dataclass(frozen=True)
class Sample:
    size: int
    score: float
    status: Status = "ok"
    variant: str = ""
    dollars: float | None = None
    weight: float | None = None
    """For how many agents of the budget it counts, if not for its own number."""


def pool_name(size: int, variant: str) -> str:
    name = "solo" if size == 1 else f"teams of {size}"
    return f"{name}, {shorten(' '.join(variant.split()), 40)}" if variant else name


def samples_of(state: RunState) -> list[Sample]:
    """One for each team. Of teams that shared their rounds' starts, only one is a true sample."""
    samples = _each_alone(state)
    for cohort in state.cohorts():
        if cohort[0].round.number > 1 or cohort[0].spec.rounds > 1:
            _join(state, cohort, samples)
    return samples


def _join(state: RunState, cohort: list[TeamState], samples: list[Sample]) -> None:
    """The leader stands for all, at the price of all. It is left out if any of them would be."""
    sign = sign_of(state.task.goal)
    leader = max(cohort, key=lambda team: (bool(team.best), sign * (team.best_score or 0)))
    own = [samples[team.number - 1] for team in cohort]
    faults = [each.status for each in own if each.status not in POOLED]
    joined = replace(
        samples[leader.number - 1],
        status=faults[0] if faults else samples[leader.number - 1].status,
        dollars=sum(team.spent.dollars for team in cohort),
        weight=sum(team.spec.agents_worth for team in cohort),
    )
    for team, sample in zip(cohort, own, strict=True):
        samples[team.number - 1] = joined if team is leader else replace(sample, status="shared")


def _each_alone(state: RunState) -> list[Sample]:
    # A floor that was set too high must not put no answer above a valid one.
    stated = state.board.baseline.score if state.board.baseline else state.task.floor
    scores = [stated, *(team.best.score for team in state.teams if team.best)]
    floor = min(scores) if state.task.goal == "max" else max(scores)
    return [
        Sample(
            size=team.spec.size,
            score=team.best.score if team.best else floor,
            status=_status(state, team),
            variant=team.spec.variant,
            dollars=team.spent.dollars,
            weight=team.spec.weight,
        )
        for team in state.teams
    ]


def _status(state: RunState, team: TeamState) -> Status:
    if team.lost:
        return "lost"
    if team.helped or state.config.cull:
        return "helped" if team.helped else "culled"
    if state.is_starved(team):
        return "starved"
    is_over = team.done and not (team.has_rounds_left or state.task.graded_at_deadline)
    if state.status == "finished" or is_over:
        return "ok" if team.best else "lost" if team.failures else "no_answer"
    return "lost" if state.status == "failed" else "unfinished"
