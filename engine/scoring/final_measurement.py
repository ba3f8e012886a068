"""Measure candidates whose scores vary afresh, when the race is over.

Each was picked for scoring well, and at its own hour. Measured side by side, in rounds, they get
scores that neither luck nor the machine's drift has chosen.
"""

import contextlib
import random
import statistics
from dataclasses import dataclass, field

from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.judge import Judge, NoScoreError
from teamrace.engine.scoring.score_events import Start, VerdictGiven
from teamrace.tasks.definition.manifest import beats, sign_of
from teamrace.tasks.preparing.noise import differ
from teamrace.verifiers import comparison
from teamrace.verifiers.comparison import Comparison
from teamrace.verifiers.verdict import Verdict
from teamrace.verifiers.verifier import Measure

_HASTE = 0.002
"""A finalist cannot be submitted again, so its tests are slow to give up on it."""
_RIVALS = {
    "baseline": "the untouched repository",
    "head_start": "the head start",
    "submission": "its team's steady best",
}


@dataclass(eq=False)
class Entrant:
    candidate: Candidate
    answer: bytes = b""
    rivals: list["Entrant"] = field(default_factory=list)
    """Those that it has yet to beat clearly."""
    lost_to: "Entrant | None" = None
    scores: dict[int, float] = field(default_factory=dict)
    """By round. A rival whose score is known to be steady is not run, and has none."""
    values: dict[str, list[float]] = field(default_factory=dict)
    """The other named values that it printed in those rounds."""
    last: Verdict | None = None

    @property
    def medians(self) -> dict[str, float]:
        return {name: statistics.median(seen) for name, seen in self.values.items()}

    @property
    def has_failed(self) -> bool:
        return self.last is not None and not self.last.valid

    @property
    def varies(self) -> bool:
        known = self.candidate
        return known.varies or any(differ(score, known.score) for score in self.scores.values())


@dataclass
class Heat:
    """Finalists that are measured in the same rounds, beside the race's starting points."""

    judge: Judge
    finalists: list[Entrant]
    baseline: Entrant | None
    head_start: Entrant | None
    risk: float
    least_rounds: int

    async def measure(self) -> None:
        """Raises NoScoreError if the verifier fails, or the untouched repository does."""
        starts = [each for each in (self.baseline, self.head_start) if each]
        chance = random.Random(self.finalists[0].candidate.sha256)
        async with contextlib.AsyncExitStack() as stack:
            measures: dict[Entrant, Measure] = {}
            for each in [*self.finalists, *starts]:
                preparing = self.judge.verifier.prepared(each.answer)
                measures[each] = await stack.enter_async_context(preparing)
            for each in self.finalists:
                each.rivals += starts
            number = -1 if self.judge.baseline.timed else 0  # Round -1 is a warm-up.
            while wanted := self._undecided(number):
                due = [each for each in measures if each in wanted + starts and not each.has_failed]
                for each in chance.sample(due, len(due)):
                    await self._run(each, measures[each], number)
                number += 1

    def verdicts(self, leader: Candidate | None) -> list[VerdictGiven]:
        """`leader` has won an earlier heat. The scores stay on its scale unless it is beaten."""
        anchor = None
        if self.baseline:
            anchor = self.baseline.candidate.score
            if not (leader and self.judge.baseline.timed) or self._is_beaten(leader, anchor):
                anchor = self._fresh_baseline(self.baseline)
        beside: dict[Start, float | None] = {}
        if self.baseline:
            beside["baseline"] = anchor
        if start := self.head_start:
            beside["head_start"] = None if start.has_failed else self._score(start, anchor)
        return [self._verdict_on(each, anchor, beside) for each in self.finalists]

    def _verdict_on(
        self, finalist: Entrant, anchor: float | None, beside: dict[Start, float | None]
    ) -> VerdictGiven:
        last = finalist.last
        assert last
        if not last.valid:
            return self.judge.correction(finalist.candidate, last, "Measured again, it fails.")
        gain = self._between(finalist, self.baseline).gain if self.baseline else None
        remark = f"Measured again at the end, over {len(finalist.scores)} runs"
        remark += f": {gain} against the untouched repository." if gain else "."
        if finalist.lost_to:
            rival = _RIVALS[finalist.lost_to.candidate.origin]
            remark += f" It is not clearly better than {rival}, so it does not count."
        return self.judge.correction(
            finalist.candidate,
            last.model_copy(
                update={"score": self._score(finalist, anchor), "values": finalist.medians}
            ),
            remark,
            counts=not finalist.lost_to,
            runs=len(finalist.scores) if finalist.varies else 1,
            gain=gain,
            beside=beside,
            values_before=self.baseline.medians if self.baseline else {},
        )

    async def _run(self, entrant: Entrant, measure: Measure, number: int) -> None:
        if entrant is self.baseline:
            _, verdict = await self.judge.scored_again(measure)
        else:
            verdict = await self.judge.attempt(measure)
            if verdict.outcome == "failure":
                raise NoScoreError(verdict)
        entrant.last = verdict
        if verdict.score is not None and number >= 0:
            entrant.scores[number] = verdict.score
            for name, value in verdict.values.items():
                entrant.values.setdefault(name, []).append(value)

    def _undecided(self, rounds: int) -> list[Entrant]:
        """Those that still have to be told from a rival, or from the leader."""
        if rounds < self.least_rounds:
            return self._alive()
        for each in self._alive():
            self._hold_against_rivals(each)
        alive = self._alive()
        wanted = [each for each in alive if each.rivals]
        cap = comparison.most_pairs(self.judge.baseline.seconds * (len(self.finalists) + 1) / 2)
        if len(alive) > 1 and rounds < cap:
            sign = sign_of(self.judge.task.manifest.goal)
            anchor = self.baseline.candidate.score if self.baseline else None
            leader = max(alive, key=lambda each: sign * self._score(each, anchor))
            for each in alive:
                if each is not leader and not self._between(leader, each, comparison.RISK).outcome:
                    wanted += [leader, each]
        return wanted

    def _hold_against_rivals(self, finalist: Entrant) -> None:
        """A steady score needs no test: the scoreboard ranks it as it is."""
        for rival in list(finalist.rivals):
            is_moot = rival.has_failed or not finalist.varies
            outcome = "won" if is_moot else self._between(finalist, rival).outcome
            if outcome == "won":
                finalist.rivals.remove(rival)
            elif outcome == "lost":
                finalist.lost_to = rival

    def _is_beaten(self, leader: Candidate, anchor: float) -> bool:
        goal = self.judge.task.manifest.goal
        return any(beats(goal, self._score(each, anchor), leader.score) for each in self._alive())

    def _alive(self) -> list[Entrant]:
        return [each for each in self.finalists if not (each.has_failed or each.lost_to)]

    def _fresh_baseline(self, baseline: Entrant) -> float:
        if not baseline.scores:
            return baseline.candidate.score
        if self.judge.baseline.timed:
            return statistics.median(baseline.scores.values())
        return self._score(baseline, None)

    def _score(self, entrant: Entrant, anchor: float | None) -> float:
        """A timing follows from its gain over the baseline. Any other score is its own mean."""
        known = entrant.candidate
        if not (entrant.varies and entrant.scores):
            return known.score
        if self.baseline and anchor is not None and self.judge.baseline.timed:
            return self._between(entrant, self.baseline).score_beside(anchor)
        return self._between(entrant, Entrant(known)).score_beside(known.score)

    def _between(self, ours: Entrant, theirs: Entrant, risk: float | None = None) -> Comparison:
        test = self.judge.new_comparison(risk or self.risk)
        test.haste = _HASTE
        for number, score in ours.scores.items():
            if not theirs.scores:
                test.pairs.append((score, theirs.candidate.score))
            elif number in theirs.scores:
                test.pairs.append((score, theirs.scores[number]))
        return test
