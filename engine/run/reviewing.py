"""The last step of grading: the leading patches are reviewed until each team's best has been.

An accused patch ranks below the clean ones, so another rises, and that one is reviewed in turn.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.config.value_types import Prices
from teamrace.engine.models.protocol import Reply, Usage
from teamrace.engine.record import events
from teamrace.engine.run.reviewer import Reviewer
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.finals import MOST_AT_ONCE, Ledger
from teamrace.engine.scoring.review import Review, readable, true_quotes
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.teams.budget import cost

FRESH_READINGS = 3
"""After this many accusations, a team's patches with the same quoted lines share the finding.

A team builds on its best, so one trick may be in all that it submitted for the rest of the night.
"""


@dataclass
class Reviews:
    reviewer: Reviewer
    ledger: Ledger
    emit: Callable[..., Awaitable[object]]
    """It must also fold its events into the scoreboard."""
    prices: Prices

    async def read_leaders(self) -> bool:
        """Return whether one was accused. Those that rose in its place have yet to be measured."""
        has_accused = False
        is_announced = False
        while candidate := _next_due(self.ledger.whole_board()):
            if not is_announced:
                await self.ledger.announce("Reviewing the finalists' patches.")
                is_announced = True
            has_accused |= (await self.read(candidate)).finding == "accused"
        return has_accused

    async def read(self, candidate: Candidate) -> Review:
        """Review one patch, and record the finding."""
        answer = await self.ledger.answer_of(candidate)
        replies: list[Reply] = []
        if not (review := _inherited(self.ledger.whole_board(), candidate, answer)):
            review, replies = await self.reviewer.read(answer)
        told = _told(candidate, review) if replies else []
        await self.emit(self._event(candidate, review, replies), *told)
        return review

    def _event(self, candidate: Candidate, review: Review, replies: list[Reply]) -> events.Reviewed:
        usage = Usage(
            input_tokens=sum(reply.usage.input_tokens for reply in replies),
            cached_tokens=sum(reply.usage.cached_tokens for reply in replies),
            output_tokens=sum(reply.usage.output_tokens for reply in replies),
        )
        return events.Reviewed(
            file=candidate.file,
            sha256=candidate.sha256,
            review=review,
            text="\n\n".join(reply.text for reply in replies),
            usage=usage,
            dollars=cost(usage, self.prices),
        )


def _next_due(board: Scoreboard) -> Candidate | None:
    """The run's best comes first, since it may be the head start."""
    leaders = filter(None, [board.best, *board.bests()[:MOST_AT_ONCE]])
    return next((each for each in leaders if each.sha256 not in board.reviews), None)


def _inherited(board: Scoreboard, candidate: Candidate, answer: bytes) -> Review | None:
    own = board.candidates(candidate.team) if candidate.team else []
    earlier = {each.sha256: board.reviews[each.sha256] for each in own if board.is_accused(each)}
    if len(earlier) < FRESH_READINGS:
        return None
    patch = readable(answer)
    for review in earlier.values():
        if true_quotes(review.quotes, patch) == review.quotes:
            return review
    return None


def _told(candidate: Candidate, review: Review) -> list[events.Message]:
    """Its agent reads this if the race goes on."""
    if review.finding != "accused" or not (candidate.team and candidate.agent):
        return []
    text = prompts.render("accused", number=candidate.number, review=review)
    return [
        events.Message(team=candidate.team, agent=candidate.agent, kind="correction", text=text)
    ]
