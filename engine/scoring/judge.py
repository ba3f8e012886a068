"""Judge a stored submission, and decide whether its score counts."""

import asyncio
import contextlib
import functools
import math
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.score_events import Stage, Submission, VerdictGiven
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.tasks.definition.manifest import beats, sign_of
from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.noise import Baseline, differ
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers import comparison
from teamrace.verifiers.comparison import Comparison
from teamrace.verifiers.sandbox.accounts import Accounts, FairSlots
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.verdict import Cause, Verdict, ruling
from teamrace.verifiers.verifier import Cases, Measure, Verifier

TRIES = 3
"""A verifier that crashes by chance must not cost a team its score."""
FIRST_RUNS = 5
"""A score that varies, and has nothing to beat, is the mean of this many measurements."""
REPEAT_SECONDS = 5
"""A new best is repeated for about this long at most, while its agent waits."""
EDITED = "The scorer has been edited since the run began."
_RETRY_SECONDS = 0.2
_RULINGS_A_CORE, _RULING_SECONDS = 2, 1
"""Few submissions are judged at once, so that each is done before the next begins. One that takes
longer than these seconds no longer holds others back."""
_CASES: dict[Stage, Cases] = {"final": "final", "unseen": "unseen"}


def runs_against_luck(submissions: int) -> int:
    """How often a score must repeat to pass for steady. Each submission gives luck a chance."""
    return 1 + int(3 * math.log2(max(1, submissions)))


class NoScoreError(Exception):
    """A measurement gave no score."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.feedback)
        self.verdict = verdict


class RivalFailsError(NoScoreError):
    """The answer to beat, which has scored before, is now invalid."""


@dataclass(frozen=True)
class Judge:
    task: Task
    verifier: Verifier
    baseline: Baseline
    scorer: str = ""
    """The scorer's hash when it was loaded. No score is given under another."""
    teams: int = 1
    comparing: FairSlots = field(default_factory=lambda: FairSlots(1, Accounts()))
    """One comparison runs at a time, so that its pairs stay together and its copies are few."""
    unseen: Verifier | None = None
    """It runs a repository's unseen benchmark."""
    rulings: FairSlots = field(default_factory=lambda: FairSlots(_RULINGS_A_CORE, Accounts()))

    @classmethod
    def of(cls, ready: ReadyTask, sandbox: Sandbox, baseline: Baseline, teams: int = 1) -> "Judge":
        """It blocks while it reads the scorer's files."""
        verifier = ready.verifier(sandbox, timed=baseline.timed, baseline=baseline)
        comparing = FairSlots(1, sandbox.pool.accounts)
        unseen = ready.unseen_verifier(sandbox, timed=baseline.timed)
        rulings = FairSlots(_RULINGS_A_CORE * sandbox.pool.cores, sandbox.pool.accounts)
        scorer = verifier.scorer_hash
        return cls(ready.task, verifier, baseline, scorer, teams, comparing, unseen, rulings)

    @property
    def runs_code(self) -> bool:
        """An answer that is code may be random, even if the starter is not."""
        return self.task.manifest.answer != "json"

    @property
    def may_vary(self) -> bool:
        """Only a starter that scored the same each time shows that the scorer is not random."""
        if self.task.IS_DRAFT:
            return False
        return self.runs_code or self.baseline.needs_confirming or not self.baseline.scores

    def new_comparison(self, risk: float) -> Comparison:
        baseline = self.baseline
        cap = comparison.most_pairs(baseline.seconds)
        earlier = baseline.scores if baseline.needs_confirming else ()
        return Comparison(sign_of(self.task.manifest.goal), baseline.timed, cap, risk, earlier)

    async def rule(
        self, submission: Submission, answer: bytes, stage: Stage, board: Scoreboard
    ) -> VerdictGiven:
        """Give the first verdict. A valid one that is `pending` must go on to `confirm`."""
        async with self.rulings.taken(_RULING_SECONDS):
            return await self._rule(submission, answer, stage, board)

    async def _rule(
        self, submission: Submission, answer: bytes, stage: Stage, board: Scoreboard
    ) -> VerdictGiven:
        verifier = self.unseen if self.unseen and stage == "unseen" else self.verifier
        judging = functools.partial(verifier.judge, answer, _CASES.get(stage, "live"))
        verdict = await self.attempt(judging)
        score = verdict.score
        if score is None or stage in _CASES:
            return self.event(submission, verdict, stage)
        if doubt := self._why_no_score_counts(answer):
            return self.event(submission, verdict, stage, doubt, counts=False)

        goal = self.task.manifest.goal
        rival = board.to_beat(submission.team)
        if self.baseline.needs_confirming:
            varies = True
        elif rival and not beats(goal, score, rival.score):
            varies = rival.varies
        elif self.may_vary:
            is_suspect = self.runs_code or board.has_seen_luck
            runs = runs_against_luck(submission.id) if is_suspect else 1
            other = await self.find_another_score(answer, score, runs, REPEAT_SECONDS)
            if other and not other.valid:
                return self.event(submission, other, stage)
            varies = other is not None
        else:
            varies = False

        if varies and rival and self._is_plainly_behind(score, rival.score):
            doubt = f"It does not count: it is behind the best, {rival.score:.6g}."
        elif varies:
            doubt = "Scores vary, so it is measured again before it counts."
            return self.event(submission, verdict, stage, doubt, counts=False, pending=True)
        elif board.baseline and beats(goal, board.baseline.score, score):
            doubt = (
                f"It does not count: the untouched repository scores {board.baseline.score:.6g}."
            )
        own_best = board.best_of(submission.team)
        if own_best and not beats(goal, score, own_best.score):
            verdict = verdict.model_copy(update={"picture": None})
        return self.event(submission, verdict, stage, doubt, counts=not doubt)

    async def find_another_score(
        self, answer: bytes, score: float, runs: int, seconds: float
    ) -> Verdict | None:
        """Judge it again, at least once, and return the first verdict that disagrees, if any."""
        deadline = time.monotonic() + seconds
        for _ in range(runs):
            verdict = await self.attempt(functools.partial(self.verifier.judge, answer, "live"))
            if verdict.score is None or differ(verdict.score, score):
                return verdict
            if time.monotonic() > deadline:
                break
        return None

    async def confirm(
        self,
        submission: Submission,
        answer: bytes,
        stage: Stage,
        rival: Candidate | None,
        rivals_answer: bytes,
    ) -> VerdictGiven:
        """Measure it afresh. Its first score is not used, since that may be why it is here.

        Raises RivalFailsError if it scores and its rival no longer does.
        """
        try:
            async with self.comparing.taken(), contextlib.AsyncExitStack() as stack:
                ours = await stack.enter_async_context(self.verifier.prepared(answer))
                if not rival:
                    return await self._take_mean(submission, ours, stage)
                theirs = await stack.enter_async_context(self.verifier.prepared(rivals_answer))
                try:
                    test, verdict = await self._compare(submission, ours, theirs)
                except RivalFailsError:
                    await self.measured(ours)  # If nothing scores now, the rival is not to blame.
                    raise
        except RivalFailsError:
            raise
        except NoScoreError as error:
            return self.event(submission, error.verdict, stage)
        except OSError as error:
            return self.event(submission, _machine_fault(error), stage)
        has_won = test.outcome == "won"
        gain = test.gain
        finding = "It counts" if has_won else "It does not count, as it is not clearly better"
        remark = f"{finding}: {gain} against {rival.score:.6g}, over {gain.pairs} pairs of runs."
        verdict = verdict.model_copy(update={"score": test.score_beside(rival.score)})
        return self.event(
            submission, verdict, stage, remark, counts=has_won, gain=gain, runs=gain.pairs
        )

    async def measured(self, measure: Callable[[], Awaitable[Verdict]]) -> tuple[float, Verdict]:
        verdict = await self.attempt(measure)
        if verdict.score is None:
            raise NoScoreError(verdict)
        return verdict.score, verdict

    async def measured_again(self, measure: Measure) -> float:
        score, _ = await self.scored_again(measure)
        return score

    async def scored_again(self, measure: Measure) -> tuple[float, Verdict]:
        """Measure an answer that has scored before. It gets several tries."""
        for _ in range(TRIES):
            if (verdict := await self.attempt(measure)).score is not None:
                return verdict.score, verdict
        raise RivalFailsError(verdict) if verdict.outcome == "invalid" else NoScoreError(verdict)

    async def attempt(self, judge: Callable[[], Awaitable[Verdict]]) -> Verdict:
        for attempt in range(TRIES):
            if attempt:
                await asyncio.sleep(attempt * _RETRY_SECONDS)
            try:
                verdict = await judge()
                if self.scorer and self.scorer != await asyncio.to_thread(self._hash_now):
                    return _failure("scorer_edited", EDITED)
            except OSError as error:
                verdict = _machine_fault(error)
            if verdict.outcome != "failure":
                break
        return verdict

    def event(
        self, submission: Submission, verdict: Verdict, stage: Stage, remark: str = "", **more: Any
    ) -> VerdictGiven:
        """The verdict as it is stored. Only one that counts keeps its picture, which is large."""
        details = {"counts": verdict.valid, "pending": verdict.cause == "machine", **more}
        return VerdictGiven(
            team=submission.team,
            agent=submission.agent,
            submission=submission.id,
            file=submission.file,
            sha256=submission.sha256,
            outcome=verdict.outcome,
            valid=verdict.valid,
            score=verdict.score,
            feedback=_feedback(remark, verdict),
            summary=_summary(remark, verdict),
            scorer=self.scorer,
            stage=stage,
            cause=verdict.cause,
            less_protected=self.task.manifest.less_protected,
            picture=verdict.picture if details["counts"] else None,
            values=verdict.values,
            checks=verdict.checks,
            memory=verdict.memory,
            printed=verdict.printed,
            advice=verdict.advice,
            **details,
        )

    def correction(
        self, candidate: Candidate, verdict: Verdict, remark: str, **more: Any
    ) -> VerdictGiven:
        """The event that replaces what a candidate was thought to score."""
        verdict = verdict.model_copy(update={"picture": None})
        return self.event(
            candidate.submitted, verdict, "remeasure", remark, corrects=candidate.seq, **more
        )

    async def _take_mean(self, submission: Submission, ours: Measure, stage: Stage) -> VerdictGiven:
        runs = [await self.measured(ours) for _ in range(FIRST_RUNS)]
        mean = statistics.fmean(score for score, _ in runs)
        verdict = runs[-1][1].model_copy(update={"score": mean})
        remark = f"That is the mean of {FIRST_RUNS} runs."
        return self.event(submission, verdict, stage, remark, runs=FIRST_RUNS)

    async def _compare(
        self, submission: Submission, ours: Measure, theirs: Measure
    ) -> tuple[Comparison, Verdict]:
        """The order within each pair is random, so that going first favours neither."""
        started = time.monotonic()
        chance = random.Random(submission.sha256 + str(submission.id))
        if self.baseline.timed:  # The candidate's first verdict was its own warm-up.
            await self.measured_again(theirs)
        test = self.new_comparison(comparison.RISK / (submission.id * self.teams))
        while not test.outcome:
            if chance.random() < 0.5:
                score, verdict = await self.measured(ours)
                other = await self.measured_again(theirs)
            else:
                other = await self.measured_again(theirs)
                score, verdict = await self.measured(ours)
            test.pairs.append((score, other))
            if not self.baseline.timed:  # Such an answer may take far longer than the starter.
                test.cap = comparison.most_pairs((time.monotonic() - started) / len(test.pairs))
        return test, verdict

    def _hash_now(self) -> str:
        return self.verifier.scorer_hash

    def _why_no_score_counts(self, answer: bytes) -> str:
        if self.task.manifest.graded_at_deadline:
            return "That is a practice score."
        if answer == self.task.UNTOUCHED:
            return "It does not count: nothing that may be changed was changed."
        return ""

    def _is_plainly_behind(self, score: float, bar: float) -> bool:
        """Whether bad luck cannot explain it. One timing never says so, since speeds drift."""
        if self.baseline.timed or beats(self.task.manifest.goal, score, bar):
            return False
        return abs(score - bar) >= 3 * self.baseline.spread


def _feedback(remark: str, verdict: Verdict) -> str:
    """A patch's feedback has what a command printed, which must not run into our sentences."""
    separator = "\n" if verdict.touches or verdict.reading else " "
    return separator.join(filter(None, [remark, verdict.feedback, verdict.touches]))


def _summary(remark: str, verdict: Verdict) -> str | None:
    """Of a command that failed, the last line is kept, since that usually has the cause."""
    if verdict.valid and verdict.reading:
        return " ".join(filter(None, [remark, verdict.touches]))
    lines = verdict.feedback.splitlines()
    if not verdict.valid and verdict.touches and len(lines) > 2:
        return " ".join(filter(None, [remark, lines[0], lines[-1].strip("= ")]))
    return None


def _failure(cause: Cause, feedback: str) -> Verdict:
    return ruling("failure", feedback).model_copy(update={"cause": cause})


def _machine_fault(error: OSError) -> Verdict:
    return _failure("machine", f"The machine is at fault. {error}")
