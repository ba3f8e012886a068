"""Take a stored submission through all its verdicts, holding it against a scoreboard."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.judge import Judge, RivalFailsError
from teamrace.engine.scoring.score_events import Stage, Submission, VerdictGiven
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.verifiers.verdict import ruling


@dataclass
class Scorekeeper:
    judge: Judge
    board: Scoreboard
    answer_of: Callable[[Candidate], Awaitable[bytes]]
    record: Callable[[VerdictGiven], Awaitable[object]]
    """It stores a verdict, and folds it into `board`."""
    _confirming: defaultdict[int, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )

    async def conclude(
        self, submission: Submission, answer: bytes, verdict: VerdictGiven | None
    ) -> VerdictGiven:
        """Record the verdicts that are still due. `verdict` is the latest that it has had."""
        if not verdict:
            verdict = await self.judge.rule(submission, answer, "live", self.board)
            await self.record(verdict)
        if verdict.pending and verdict.valid:
            async with self._confirming[submission.team]:  # A teammate may raise the bar first.
                verdict = await self.compare(submission, answer, "confirm")
                await self.record(verdict)
        return verdict

    async def compare(self, submission: Submission, answer: bytes, stage: Stage) -> VerdictGiven:
        """Compare it with what its team has to beat. A rival that fails gives way to the next."""
        while True:
            rival = self.board.to_beat(submission.team)
            rivals_answer = await self.answer_of(rival) if rival else b""
            try:
                return await self.judge.confirm(submission, answer, stage, rival, rivals_answer)
            except RivalFailsError as error:
                if not (rival and rival.origin == "submission"):
                    failure = ruling("failure", f"The answer to beat no longer scores. {error}")
                    return self.judge.event(submission, failure, stage)
                remark = "Measured again, it fails."
                await self.record(self.judge.correction(rival, error.verdict, remark))
