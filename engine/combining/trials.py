"""Judge one patch beside another, with the race's own verifier and comparison."""

import hashlib
import random
import statistics
import time
from collections.abc import Callable, Iterable, Sequence

from teamrace.engine.scoring.combine_events import Finding, Level, Measurement, Question, Trial
from teamrace.engine.scoring.judge import Judge, NoScoreError, RivalFailsError
from teamrace.tasks.preparing.noise import differ
from teamrace.verifiers import comparison
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.comparison import Comparison, Gain
from teamrace.verifiers.verdict import Verdict
from teamrace.verifiers.verifier import Measure

ROUNDS = 10
"""The size of a gain is taken from at least this many pairs of runs, unless they are slow."""
_DOUBT_FACTOR = 4
"""A commit's gain gets up to this many times as many pairs, while its interval includes no gain."""
_STEADY_ROUNDS = 2
"""Scores that did not vary in the race are taken as exact if this many pairs agree."""

Pair = tuple[Verdict, Verdict]


def hash_of(patch: bytes) -> str:
    return hashlib.sha256(patch).hexdigest()


class Trials:
    """No trial is made twice. `record` gets each new one, and `earlier` are those that it got."""

    def __init__(
        self, judge: Judge, earlier: Iterable[Trial], record: Callable[[Trial], None]
    ) -> None:
        self.judge = judge
        self._record = record
        self._known = {
            (trial.sha256, trial.rival, trial.question): trial
            for trial in earlier
            if trial.scorer == judge.scorer and not _deserves_another_try(trial)
        }
        is_slow = comparison.most_pairs(judge.baseline.seconds) == comparison.LEAST_CAP
        self._rounds = comparison.LEAST_PAIRS if is_slow else ROUNDS

    @property
    def seconds_each(self) -> float:
        """How long the next trial is likely to take."""
        taken = [trial.seconds for trial in self._known.values()]
        return statistics.fmean(taken) if taken else self.least_seconds

    @property
    def least_seconds(self) -> float:
        """How long the runs take from which the size of a gain is found."""
        baseline = self.judge.baseline
        rounds = self._rounds if baseline.needs_confirming else _STEADY_ROUNDS
        done = [
            (t.seconds, t.measurement.gain.pairs) for t in self._known.values() if t.measurement
        ]
        if pairs := sum(count for _, count in done):  # The race may have had a busier machine.
            return rounds * sum(seconds for seconds, _ in done) / pairs
        return 2 * rounds * baseline.seconds

    def recall(self, patch: bytes, rival: bytes, question: Question) -> Trial | None:
        return self._known.get((hash_of(patch), hash_of(rival), question))

    async def ask(self, patch: bytes, rival: bytes, question: Question) -> Trial:
        """Raises a UserError if the verifier fails, or the rival does."""
        if known := self.recall(patch, rival, question):
            return known
        started = time.monotonic()
        finding: Finding = "invalid"
        measurement = None
        fault = ""
        try:
            finding, measurement = await self._try(patch, rival, question)
        except NoScoreError as error:
            fault = error.verdict.feedback
            if isinstance(error, RivalFailsError) or error.verdict.outcome == "failure":
                raise UserError(
                    f"What scored before has no score now. {fault}\n", "Fix that, and try again."
                ) from None
        trial = Trial(
            scorer=self.judge.scorer,
            sha256=hash_of(patch),
            rival=hash_of(rival),
            question=question,
            finding=finding,
            measurement=measurement,
            fault=fault,
            seconds=time.monotonic() - started,
        )
        self._known[trial.sha256, trial.rival, question] = trial
        self._record(trial)
        return trial

    async def in_steps(self, patches: Sequence[bytes], whole: Gain) -> dict[int, Gain]:
        """Measure patches of which each holds the one before, and the last gains `whole`.

        Return each one's own gain by its index. One that is invalid or adds nothing has none.
        """
        gains = {}
        before = b""
        for number, patch in enumerate(patches):
            if patch == patches[-1] and not before:
                return {number: whole}
            if patch != before and (found := (await self.ask(patch, before, "share")).measurement):
                gains[number] = found.gain
                before = patch
        if before != patches[-1]:
            raise UserError(
                "The patch passed the checks once, and then failed them.",
                "Make the checks give the same answer each time, and race again.",
            )
        return gains

    async def _try(
        self, patch: bytes, rival: bytes, question: Question
    ) -> tuple[Finding, Measurement | None]:
        verifier = self.judge.verifier
        async with verifier.prepared(patch) as ours:
            await self.judge.measured(ours)  # It is also a warm-up.
            if question == "passes":
                return "same", None
            async with verifier.prepared(rival) as theirs:
                if self.judge.baseline.timed:
                    await self._rivals_verdict(theirs)
                return await self._compare(ours, theirs, question, random.Random(patch))

    async def _compare(
        self, ours: Measure, theirs: Measure, question: Question, chance: random.Random
    ) -> tuple[Finding, Measurement]:
        """Two tests read the same pairs: one for a gain, and one for a loss.

        Only the last look counts, since later pairs may undo what a few stalls seemed to show.
        """
        for_gain = self.judge.new_comparison(comparison.RISK)
        for_loss = self.judge.new_comparison(comparison.RISK)
        pairs: list[Pair] = []
        while True:
            pairs.append(await self._run_pair(ours, theirs, chance))
            score, other = (_score(verdict) for verdict in pairs[-1])
            for_gain.pairs.append((score, other))
            for_loss.pairs.append((other, score))
            if self._is_steady(for_gain):
                if len(pairs) >= (self._rounds if question == "final" else _STEADY_ROUNDS):
                    return _exact(for_gain, pairs)
                continue
            gains = for_gain.outcome
            loses = for_loss.outcome
            if question == "costs" and loses == "lost" and for_loss.seems_to_gain:
                # Noise must not cost the union a real gain, so a change stays while in doubt.
                loses = "won" if len(pairs) >= for_loss.cap else None
            asked = {"gains": gains, "costs": loses, "final": gains and loses}.get(question, True)
            if (
                question == "share"
                and len(pairs) >= self._rounds
                and for_gain.bounds(0.025)[0] <= 0
            ):
                asked = len(pairs) >= _DOUBT_FACTOR * self._rounds
            is_settled = question in ("gains", "costs") and gains and loses
            if asked and (is_settled or len(pairs) >= self._rounds):
                break
        finding: Finding = "worse" if loses == "won" else "better" if gains == "won" else "same"
        return finding, _measurement(for_gain, for_gain.gain, pairs, varies=True)

    async def _run_pair(self, ours: Measure, theirs: Measure, chance: random.Random) -> Pair:
        """The order is random, so that going first favours neither."""
        if chance.random() < 0.5:
            _, verdict = await self.judge.measured(ours)
            return verdict, await self._rivals_verdict(theirs)
        other = await self._rivals_verdict(theirs)
        _, verdict = await self.judge.measured(ours)
        return verdict, other

    async def _rivals_verdict(self, measure: Measure) -> Verdict:
        verdicts = []

        async def noted(*, afresh: bool = True) -> Verdict:
            verdicts.append(await measure(afresh=afresh))
            return verdicts[-1]

        await self.judge.measured_again(noted)
        return verdicts[-1]

    def _is_steady(self, test: Comparison) -> bool:
        sides = zip(*test.pairs, strict=True)
        is_alike = not any(differ(min(side), max(side)) for side in sides)
        return is_alike and not self.judge.baseline.needs_confirming


def _deserves_another_try(trial: Trial) -> bool:
    """One bad spell of the machine must not cost a whole search its result for good."""
    return trial.question == "final" and trial.finding in ("worse", "invalid")


def _score(verdict: Verdict) -> float:
    assert verdict.score is not None
    return verdict.score


def _exact(test: Comparison, pairs: list[Pair]) -> tuple[Finding, Measurement]:
    ours, theirs = test.pairs[0]
    value = test.sign * (ours - theirs) if differ(ours, theirs) else 0
    gain = Gain(value=value, low=value, high=value, is_ratio=False, pairs=len(pairs))
    finding: Finding = "same" if not value else "better" if value > 0 else "worse"
    return finding, _measurement(test, gain, pairs, varies=False)


def _measurement(test: Comparison, gain: Gain, pairs: list[Pair], *, varies: bool) -> Measurement:
    ours, theirs = zip(*pairs, strict=True)
    before = _level(test, theirs, varies=varies)
    after = _level(test, ours, varies=varies)
    if varies and gain.is_ratio:  # Outliers are trimmed pair by pair, so the two may not agree.
        factor = test.score_beside(before.score) / after.score
        ends = {name: getattr(after, name) * factor for name in ("score", "low", "high")}
        after = after.model_copy(update=ends)
    checks = ours[-1].checks
    return Measurement(before=before, after=after, gain=gain, varies=varies, checks=checks)


def _level(test: Comparison, verdicts: Sequence[Verdict], *, varies: bool) -> Level:
    """A side's own level is its gain over a constant, so it is estimated as gains are."""
    scores = [_score(verdict) for verdict in verdicts]
    score = low = high = scores[0]
    if varies:
        pairs = [(each, float(test.is_ratio)) for each in scores]
        estimate = Comparison(1, test.is_ratio, test.cap, pairs=pairs).gain
        score, low, high = estimate.value, estimate.low, estimate.high
    values = {
        name: statistics.median(each.values[name] for each in verdicts if name in each.values)
        for name in verdicts[-1].values
    }
    memory = statistics.median_low(verdict.memory for verdict in verdicts)
    return Level(score=score, low=low, high=high, memory=memory, values=values)
