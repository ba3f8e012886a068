"""What a team's agents are given when a round begins, beside the task."""

from dataclasses import dataclass, field

from teamrace.engine.record.kept_files import Contents
from teamrace.engine.teams.team_store import TeamPast, TeamStore


@dataclass(frozen=True)
class Given:
    """An earlier round's or run's answer, if there is one, with the files that made it."""

    round: int = 1
    hint: str = ""
    score: float | None = None
    answer: bytes | None = None
    files: Contents = field(default_factory=list)


async def given_to(team: int, past: TeamPast, store: TeamStore) -> Given:
    if not (start := past.board.given_to(team)):
        return Given(past.round.number, past.round.hint)
    answer = await store.answer_of(start)
    files = await store.files_of(start)
    return Given(past.round.number, past.round.hint, start.score, answer, files)
