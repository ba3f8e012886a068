"""Look after the verifier: pause while it keeps failing, and put right what it got wrong."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from teamrace.engine.record import events
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.results import answer_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.rescoring import (
    corrections,
    facts_now,
    is_same_scorer,
    judge_again,
    judge_all_again,
    ready_task,
    replacement,
)
from teamrace.engine.run.team_supervisor import TeamSupervisor
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.judge import EDITED, Judge
from teamrace.engine.threads import in_thread
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten

FAILURES_IF_BROKEN, FAILURES_IF_BEST_SCORES = 5, 50
"""The run pauses after 5 failures in a row, or after 50 if the best answer still scores."""
RETRY_SECONDS = 15

_POLL_SECONDS = 0.1
_SCORING_AGAIN = "The scorer has changed, so every submission is scored again."
_OFFER = (
    f"{EDITED} Put it back, and the run goes on by itself. Or continue (`teamrace resume`) to "
    "score every submission with the new one; `teamrace rescore` shows what that would change."
)


class VerifierRecovery:
    def __init__(
        self,
        folder: RunFolder,
        recorder: Recorder,
        supervisor: TeamSupervisor,
        load_judge: Callable[[events.TaskFacts], Awaitable[Judge]],
    ) -> None:
        """`load_judge` reads the task afresh. Teams that start after it get that version."""
        self._folder = folder
        self._recorder = recorder
        self._state = recorder.state
        self._supervisor = supervisor
        self._load_judge = load_judge
        self._asked: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()
        self._checked = 0
        self._retry_at = 0.0
        self._paused_for_edit = False

    def rescore_all(self) -> None:
        self._asked.put_nowait(self._rescore_all)

    def go_on(self) -> None:
        """A person ends a pause for the verifier, whether it is mended or not."""
        self._asked.put_nowait(self._judge_failed_again)

    async def recover_on_resume(self) -> None:
        if await self._has_new_scorer():
            await self._recorder.emit(events.Notice(text=_SCORING_AGAIN))
            await self._rescore_all()
        elif self._state.board.unjudged and await self._can_judge_last_failure():
            await self._attempt(self._judge_failed_again)
        await self._pause_if_broken()

    async def before_grading(self) -> None:
        """Nobody can be asked any more, so an edited scorer ends the run until it is resumed."""
        if await self._has_new_scorer():
            fix = "Put it back, or leave it to score every submission again. Then resume the run."
            raise UserError(EDITED, fix)
        failures = map(self._verdict, self._state.board.unjudged.values())
        if any(verdict.cause == "scorer_edited" for verdict in failures):
            await self._judge_failed_again()

    async def watch(self) -> None:
        state = self._state
        while True:
            if not self._asked.empty():
                await self._attempt(self._asked.get_nowait())
            elif "verifier" not in state.pauses:
                await self._pause_if_broken()
            elif time.monotonic() > self._retry_at:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                if not state.board.unjudged or await self._is_mended():
                    await self._attempt(self._judge_failed_again)
            await asyncio.sleep(_POLL_SECONDS)

    @property
    def _last_failure(self) -> int:
        return max(self._state.board.unjudged.values(), default=0)

    async def _pause_if_broken(self) -> None:
        last = self._last_failure
        in_a_row = self._state.failed_in_a_row
        if last <= self._checked:
            return
        self._paused_for_edit = self._verdict(last).cause == "scorer_edited"
        if self._paused_for_edit:
            self._checked = last
            self._retry_at = 0
            await self._recorder.emit(events.Paused(cause="verifier", text=_OFFER))
        elif in_a_row >= FAILURES_IF_BROKEN:
            self._checked = last
            self._retry_at = time.monotonic() + RETRY_SECONDS
            best = self._state.best
            if not (in_a_row < FAILURES_IF_BEST_SCORES and best and await self._can_judge(best)):
                await self._pause(last)

    async def _attempt(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except (UserError, OSError) as error:
            await self._recorder.emit(events.Notice(text=f"Nothing was scored again. {error}"))

    async def _pause(self, seq: int) -> None:
        cause = shorten(self._verdict(seq).feedback.partition("\n")[0], 200).rstrip(".")
        text = f"The verifier keeps failing. {cause}. The run goes on once it is fixed."
        await self._recorder.emit(events.Paused(cause="verifier", text=text))

    async def _has_new_scorer(self) -> bool:
        state, folder = self._state, self._folder
        return not await in_thread(
            lambda: is_same_scorer(state, folder, ready_task(state).verifier())
        )

    async def _is_mended(self) -> bool:
        """An edit to a scorer that was working waits for a person, if it would change a best."""
        if self._paused_for_edit and self._state.best:
            with contextlib.suppress(UserError, OSError):
                return not await self._has_new_scorer()
            return False
        return await self._can_judge_last_failure()

    async def _can_judge_last_failure(self) -> bool:
        return await self._can_judge(self._verdict(self._last_failure).submitted)

    async def _can_judge(self, stored: Candidate | events.Submission) -> bool:
        """Try the scorer as it is now. Teams go on with the one that they have."""
        with contextlib.suppress(UserError, OSError):
            ready = await in_thread(lambda: ready_task(self._state))
            verifier = ready.verifier(ready.sandbox([self._folder.path]))
            answer = answer_of(self._folder, stored)
            return (await verifier.judge(answer, "live")).outcome != "failure"
        return False

    async def _judge_failed_again(self) -> None:
        """The submissions on which it failed get their verdicts. A new scorer judges them all."""
        state = self._state
        if await self._has_new_scorer():
            await self._rescore_all()
            return
        async with self._supervisor.teams_stopped():
            failed = [self._verdict(seq).submitted for seq in state.board.unjudged.values()]
            judge = await self._load_judge(state.task)
            judging = judge_again(self._folder, judge, failed, state.board, after=state.seq)
            verdicts = [verdict async for verdict in judging if verdict.outcome != "failure"]
            told = corrections(state.board, verdicts)
            await self._recorder.emit(*verdicts, *told, events.Continued(cause="verifier"))

    async def _rescore_all(self) -> None:
        state, folder = self._state, self._folder
        async with self._supervisor.teams_stopped():
            ready = await in_thread(lambda: ready_task(state))
            facts = await facts_now(folder, state, ready)
            judge = Judge.of(ready, ready.sandbox([folder.path]), facts.baseline, len(state.teams))
            verdicts = [verdict async for verdict in judge_all_again(folder, state, judge, facts)]
            batch = replacement(state, verdicts, facts)
            await self._load_judge(facts)
            if "verifier" in state.pauses:
                batch.append(events.Continued(cause="verifier"))
            await self._recorder.emit(*batch)

    def _verdict(self, seq: int) -> events.VerdictGiven:
        verdict = self._recorder.log.at(seq)
        assert isinstance(verdict, events.VerdictGiven)
        return verdict
