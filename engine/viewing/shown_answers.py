"""A run's answers as a viewer shows them, whether a team submitted them or not."""

import contextlib
from dataclasses import dataclass, replace
from typing import Self

from teamrace.engine.record.events import AnyEvent, VerdictGiven
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.viewing.answer_text import answer_text
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.program import Program, program_of
from teamrace.tasks.definition.manifest import sign_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.picture import Picture

NEWEST_VERDICTS = 500


@dataclass(frozen=True)
class Answer:
    file: str
    sha256: str
    score: float | None
    values: dict[str, float]
    picture: Picture | None
    verdict: VerdictGiven | None
    """A head start has none, and nor have the combined changes."""
    is_head_start: bool = False

    @classmethod
    def judged(cls, verdict: VerdictGiven) -> Self:
        return cls(
            verdict.path, verdict.sha256, verdict.score, verdict.values, verdict.picture, verdict
        )

    @classmethod
    def of(cls, state: RunState, candidate: Candidate, event: AnyEvent | None = None) -> Self:
        """`event` is the one at the candidate's `seq`."""
        verdict = event if isinstance(event, VerdictGiven) else None
        start = state.task.head_start if candidate.origin == "head_start" else None
        holder = verdict or start
        return cls(
            file=candidate.file,
            sha256=candidate.sha256,
            score=candidate.score,
            values=candidate.values,
            picture=holder.picture if holder else None,
            verdict=verdict,
            is_head_start=start is not None,
        )


@dataclass(frozen=True)
class Finding:
    """What a run hands back, and how it was found."""

    answer: Answer
    text: str
    program: Program | None


def finding_of(folder: RunFolder, state: RunState) -> Finding | None:
    if not (result := state.board.result):
        return None
    found = folder.find_events(Query(after=result.seq - 1, until=result.seq))
    answer = Answer.of(state, result, found[0] if found else None)
    text = f"{answer.file} is missing, or was changed after it was scored."
    with contextlib.suppress(UserError):
        text = answer_text(answer.file, folder.answer(answer.file, answer.sha256))
    return Finding(answer, text, program_of(folder, answer.verdict) if answer.verdict else None)


async def answers_of(feed: Feed) -> list[Answer]:
    """The newest answers and each team's best, from the best to the worst, and then the invalid."""
    state = feed.state
    assert state
    query = Query(types=["verdict"], limit=NEWEST_VERDICTS, newest=True, until=state.seq)
    answers: dict[str, Answer] = {}
    for verdict in await feed.find(query):
        if isinstance(verdict, VerdictGiven) and verdict.stage != "unseen":
            earlier = answers.get(verdict.path)
            picture = verdict.picture or (earlier.picture if earlier else None)
            answers[verdict.path] = replace(Answer.judged(verdict), picture=picture)
    board = state.board
    for best in filter(None, [*board.bests(), board.head_start, board.combined]):
        if known := answers.get(best.file):
            answers[best.file] = replace(known, score=best.score)
        else:
            event = await feed.event(best.seq) if best.team else None
            answers[best.file] = Answer.of(state, best, event)
    sign = sign_of(state.task.goal)
    return sorted(answers.values(), key=lambda a: (a.score is None, -sign * (a.score or 0)))
