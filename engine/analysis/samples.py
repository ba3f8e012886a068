"""A team as a sample, and the samples of a run."""

from dataclasses import dataclass
from typing import Literal

from teamrace.engine.record.state import RunState, TeamState
from teamrace.verifiers.common.text import shorten

Status = Literal["ok", "no_answer", "lost", "helped", "culled", "starved", "unfinished"]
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
    if state.status == "finished" or (team.done and not state.task.graded_at_deadline):
        return "ok" if team.best else "lost" if team.failures else "no_answer"
    return "lost" if state.status == "failed" else "unfinished"
