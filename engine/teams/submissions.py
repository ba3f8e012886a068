"""A team's submissions: copied when submitted, then judged."""

import hashlib
import itertools
from collections.abc import Sequence

from teamrace.engine.record.events import AnyEvent, Submission, VerdictGiven
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.scoring.scorekeeper import Scorekeeper
from teamrace.engine.teams.folder_copies import FolderCopies
from teamrace.engine.teams.team_store import Attempt, TeamPast, TeamStore
from teamrace.tasks.definition.manifest import sign_of
from teamrace.verifiers.sandbox.files import Folder


class Submissions:
    def __init__(self, team: int, judge: Judge, store: TeamStore, past: TeamPast) -> None:
        self.judge = judge
        self.has_head_start = past.board.given_to(team) is not None
        self._team = team
        self._store = store
        self._folder_copies = FolderCopies(store)
        self._ids = itertools.count(past.last_submission + 1)
        self._board = past.board
        if judge.task.manifest.graded_at_deadline:
            # Grades from an earlier deadline stay hidden, or agents could tune to them.
            self._board = Scoreboard(goal=past.board.goal)
        self._keeper = Scorekeeper(judge, self._board, store.answer_of, self._record)

    def best_score(self, agent: int) -> float | None:
        best = self._board.best_of(self._team, agent)
        return best.score if best else None

    @property
    def team_best(self) -> float | None:
        best = self._board.best_of(self._team)
        return best.score if best else None

    async def attempts(self, agent: int) -> list[Attempt]:
        return (await self._store.agent_record(agent)).attempts

    def best_of(self, agent: int, attempts: Sequence[Attempt]) -> Attempt | None:
        """The one that counts as the agent's best, or if none counts, its best scored one."""
        sign = sign_of(self.judge.task.manifest.goal)
        best = self._board.best_of(self._team, agent)
        number = best.number if best else None
        scored = (each for each in attempts if each.score is not None)
        return max(scored, key=lambda a: (a.id == number, sign * (a.score or 0)), default=None)

    async def best_answer(self, agent: int) -> bytes | None:
        best = self._board.best_of(self._team, agent)
        return await self._store.answer_of(best) if best else None

    async def submit(self, agent: int, answer: bytes) -> VerdictGiven:
        return await self.conclude(await self.store(agent, answer), answer, None)

    async def store(self, agent: int, answer: bytes, folder: Folder | None = None) -> Submission:
        """`folder` is the agent's. It is kept too, unless it is itself the answer."""
        number = next(self._ids)
        file = f"submissions/{number}{self.judge.task.manifest.suffix}"
        await self._store.keep(file, answer)
        if folder and self.judge.task.manifest.file_name:
            await self._folder_copies.keep(number, folder)
        digest = hashlib.sha256(answer).hexdigest()
        submission = Submission(team=self._team, agent=agent, id=number, file=file, sha256=digest)
        await self._store.emit(submission)
        return submission

    async def finish_begun(self, begun: Sequence[AnyEvent]) -> VerdictGiven | None:
        """Finish judging the submission among these events, if there is one."""
        submission = next((event for event in begun if isinstance(event, Submission)), None)
        if not submission:
            return None
        verdicts = (event for event in reversed(begun) if isinstance(event, VerdictGiven))
        latest = next((each for each in verdicts if each.submission == submission.id), None)
        return await self.conclude(submission, await self._store.fetch(submission.file), latest)

    async def conclude(
        self, submission: Submission, answer: bytes, verdict: VerdictGiven | None
    ) -> VerdictGiven:
        """Judge a stored submission. `verdict` is the latest that it has had, if any."""
        return await self._keeper.conclude(submission, answer, verdict)

    async def _record(self, verdict: VerdictGiven) -> None:
        seq = await self._store.emit(verdict)
        self._board.take(verdict.model_copy(update={"seq": seq}))
