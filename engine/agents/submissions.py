"""A team's submissions: copied when submitted, then judged."""

import asyncio
import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.record.events import Emit, Stage, Submission, VerdictGiven, counted_score
from teamrace.tasks.baseline import Baseline
from teamrace.tasks.manifest import beats
from teamrace.tasks.task import Task
from teamrace.verifiers.verdict import ruling
from teamrace.verifiers.verifier import Verifier


@dataclass(frozen=True)
class Judge:
    task: Task
    verifier: Verifier
    baseline: Baseline


class Submissions:
    def __init__(self, team: int, folder: Path, judge: Judge, emit: Emit) -> None:
        self.judge = judge
        self._team = team
        self._folder = folder
        self._emit = emit
        self._ids = itertools.count(1)
        self._bests: dict[int, VerdictGiven] = {}
        # A patch is worth having only if it is no worse than the untouched repository.
        self._untouched = judge.baseline.score if judge.task.repository else None
        self._to_beat = self._untouched
        self._confirming = asyncio.Lock()

    def best_score(self, agent: int) -> float | None:
        return self._bests[agent].score if agent in self._bests else None

    def best_answer(self, agent: int) -> tuple[str, bytes] | None:
        """Its suffix and its content."""
        if agent not in self._bests:
            return None
        copy = self._folder / self._bests[agent].file
        return copy.suffix, copy.read_bytes()

    async def submit(self, agent: int, answer: bytes) -> VerdictGiven:
        number = next(self._ids)
        file = f"submissions/{number}{self.judge.task.manifest.suffix}"
        copy = self._folder / file
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(answer)
        copy.chmod(0o444)
        digest = hashlib.sha256(answer).hexdigest()
        submission = Submission(team=self._team, agent=agent, id=number, file=file, sha256=digest)
        await self._emit(submission)
        verdict = await self._measure(submission, answer, "live")
        if self.judge.baseline.needs_confirming:
            async with self._confirming:  # A teammate may be about to raise the bar.
                score, is_change = verdict.score, answer or not self.judge.task.repository
                if score is not None and is_change and self._clears_the_bar(score):
                    verdict = await self._measure(submission, answer, "confirm")
        return verdict

    async def _measure(self, submission: Submission, answer: bytes, stage: Stage) -> VerdictGiven:
        task, scorer = self.judge.task, self.judge.verifier.scorer_hash
        try:
            verdict = await self.judge.verifier.judge(answer)
        except OSError as error:
            verdict = ruling("failure", str(error))
        doubt = "" if verdict.score is None else self._doubt(verdict.score, answer, stage)
        given = VerdictGiven(
            team=self._team,
            agent=submission.agent,
            submission=submission.id,
            file=submission.file,
            sha256=submission.sha256,
            outcome=verdict.outcome,
            valid=verdict.valid,
            score=verdict.score,
            feedback=f"{doubt} {verdict.feedback}".strip(),
            scorer=scorer,
            stage=stage,
            counts=verdict.valid and not doubt,
            less_protected=task.manifest.less_protected,
        )
        await self._emit(given)
        if (score := counted_score(given)) is not None:
            if beats(task.manifest.goal, score, self.best_score(given.agent)):
                self._bests[given.agent] = given
            if beats(task.manifest.goal, score, self._to_beat):
                self._to_beat = score
        return given

    def _clears_the_bar(self, score: float) -> bool:
        return self.judge.baseline.clearly_beats(
            self.judge.task.manifest.goal, score, self._to_beat
        )

    def _doubt(self, score: float, answer: bytes, stage: Stage) -> str:
        """Why a valid score does not count. A second measurement counts, as the first was picked
        for being good."""
        baseline, bar = self.judge.baseline, self._to_beat
        if self.judge.task.repository and not answer:
            return "It does not count: nothing that may be changed was changed."
        if baseline.needs_confirming and bar is not None and not self._clears_the_bar(score):
            noise = baseline.margin(bar)
            return f"It does not count: it must beat {bar:.6g} by more than the noise, {noise:.2g}."
        if baseline.needs_confirming and stage == "live":
            return "It is measured again before it counts."
        if self._untouched is not None and beats(
            self.judge.task.manifest.goal, self._untouched, score
        ):
            return f"It does not count: the untouched repository scores {self._untouched:.6g}."
        return ""
