"""The last phase of a run: what is still owed a verdict is judged, and the winner is settled."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from teamrace.engine.record import events
from teamrace.engine.record.fold_scores import new_board
from teamrace.engine.record.log import Query
from teamrace.engine.record.results import answer_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.reviewer import Reviewer
from teamrace.engine.run.reviewing import Reviews
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.finals import Finals, verifier_failed
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.engine.units import counted

Emit = Callable[..., Awaitable[object]]

_PAGE = 500


async def grade(
    folder: RunFolder, state: RunState, judge: Judge, emit: Emit, reviewer: Reviewer | None = None
) -> None:
    """`emit` must also fold its events into `state`.

    Raises a UserError if the verifier fails. The run can then be resumed, and graded again.
    """
    ledger = LogLedger(folder, state, emit)

    async def on_hidden_cases(seq: int, stage: events.Stage) -> events.VerdictGiven:
        earlier = ledger.event_at(seq)
        assert isinstance(earlier, events.VerdictGiven)
        answer = await ledger.answer_of(earlier.submitted)
        verdict = await judge.rule(earlier.submitted, answer, stage, state.board)
        if verdict.outcome == "failure":
            await emit(verdict)
            raise verifier_failed(f"on the {stage} cases", verdict.feedback)
        return verdict

    submissions = sum(team.last_submission for team in state.teams)
    finals = Finals(judge, state.board, ledger, submissions)
    if owed := len(state.board.pending):
        await ledger.announce(f"Judging {counted(owed, 'submission')} that came in time.")
        await finals.judge_pending()
    if judge.task.manifest.graded_at_deadline:
        await ledger.announce("Grading each agent's last valid submission.")
        last = [agent.last_valid for team in state.teams for agent in team.agents]
        grades = [await on_hidden_cases(seq, "final") for seq in last if seq]
        await emit(events.ScoresCleared(), *grades)
    else:
        await finals.settle()
        if reviewer:
            reviews = Reviews(reviewer, ledger, emit, state.config.prices)
            while await reviews.read_leaders():
                await finals.settle()
    has_unseen = judge.task.manifest.unseen or judge.unseen
    if has_unseen and state.best and state.best.origin == "submission":
        await emit(await on_hidden_cases(state.best.seq, "unseen"))


@dataclass
class LogLedger:
    folder: RunFolder
    state: RunState
    emit: Emit
    _whole: Scoreboard | None = None
    _read_up_to: int = 0

    async def record(self, *verdicts: events.VerdictGiven) -> None:
        await self.emit(*verdicts)

    async def announce(self, text: str) -> None:
        await self.emit(events.Notice(text=text, is_grading=True))

    async def answer_of(self, answer: Candidate | events.Submission) -> bytes:
        return answer_of(self.folder, answer)

    def event_at(self, seq: int) -> events.Submission | events.VerdictGiven:
        (event,) = self.folder.find_events(Query(after=seq - 1, until=seq))
        assert isinstance(event, events.Submission | events.VerdictGiven)
        return event

    def whole_board(self) -> Scoreboard:
        if self._whole is None:
            self._whole = new_board(self.state.task, is_repository=self.state.config.is_repository)
            self._whole.kept = None
            cleared = self.folder.find_events(Query(types=["scores_cleared"], limit=1, newest=True))
            self._read_up_to = cleared[0].seq if cleared else 0
        while self._read_up_to < self.state.seq:
            query = Query(types=["verdict"], after=self._read_up_to, limit=_PAGE)
            page = self.folder.find_events(query)
            for verdict in page:
                assert isinstance(verdict, events.VerdictGiven)
                self._whole.take(verdict)
            self._read_up_to = page[-1].seq if page else self.state.seq
        self._whole.reviews = self.state.board.reviews
        return self._whole
