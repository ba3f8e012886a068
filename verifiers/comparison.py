"""Decide whether one answer beats another, from scores that vary.

The two are measured in turn, and each pair gives one gain. After every pair, a t-test on the gains
so far may decide. Timings are compared by the logarithm of their ratio, with a fifth of the gains
trimmed from each end (Yuen's test), since a busy machine causes outliers.

A t-test takes gains that agree for certainty, and scores with few values agree by luck. Those get a
score test, which measures the spread of the gains around zero. For gains of one size it is the sign
test, so each pair that is won counts as one toss of a coin.
"""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

LEAST_PAIRS = 3
LEAST_CAP = 10
MOST_PAIRS = 200
SECONDS_FOR_ONE = 300
"""A comparison's cap is the number of pairs that fit in this time."""
RISK = 0.004
"""At each look, the chance of a false win for the first submission. The nth gets an nth of it."""
LEAST_GAIN = 0.02
"""A comparison of timings gives up once the gain, as a logarithm, is surely less than this."""
LEAST_MARGIN = 0.005
"""A timing wins only if its gain, as a logarithm, is surely more than this."""
CLEAR_GAIN = 0.2
"""A timing that gains this much in every pair, as a logarithm, needs no more pairs."""
FEW_VALUES = 10
"""Scores that repeat, and take no more than this many values, get the score test."""
_TRIM = 0.2
_MOST_PRIOR = 8


class Gain(BaseModel):
    """By how much an answer is better than another, with a 95% interval."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    value: float
    low: float
    high: float
    is_ratio: bool
    """Whether these say how many times better it is. Otherwise they are differences in score."""
    pairs: int

    def __str__(self) -> str:
        if self.is_ratio:
            return f"{self.value:.3f}× (95% interval {self.low:.3f} to {self.high:.3f})"
        if self.low == self.high:
            return f"{self.value:+.4g}"
        return f"{self.value:+.4g} (95% interval {self.low:+.4g} to {self.high:+.4g})"


def most_pairs(seconds_a_run: float) -> int:
    fitting = int(SECONDS_FOR_ONE / (2 * max(seconds_a_run, 0.001)))
    return max(LEAST_CAP, min(MOST_PAIRS, fitting))


def smallest_gain(spread: float, cap: int, *, is_ratio: bool) -> float:
    """The least gain that a comparison finds about nine times in ten. `spread` is of one pair."""
    return max(LEAST_GAIN if is_ratio else 0, 4.5 * spread / math.sqrt(cap))


def spread_of_a_pair(scores: Sequence[float], *, is_ratio: bool) -> float:
    """The standard deviation of a pair's gain, from repeated scores of one answer."""
    values = sorted(map(math.log, scores)) if is_ratio else list(scores)
    if is_ratio and len(values) > 6:  # One stall would otherwise pass for the usual noise.
        middle = statistics.median(values)
        values.remove(max(values, key=lambda value: abs(value - middle)))
    return math.sqrt(2 * _squares(values) / (len(values) - 1)) if len(values) > 1 else 0


class _Estimate(NamedTuple):
    mean: float
    error: float
    """The mean's standard error."""
    freedom: int
    """That error's degrees of freedom."""


@dataclass
class Comparison:
    sign: int
    """1 if a higher score is better, and -1 if a lower one is."""
    is_timing: bool
    cap: int
    risk: float = RISK
    earlier: Sequence[float] = ()
    """Repeated scores of one answer. They tell the noise before there are many pairs."""
    pairs: list[tuple[float, float]] = field(default_factory=list)
    """The candidate's score, and the incumbent's."""
    haste: float = 0.02
    """At each look, the chance of giving up on a gain that is worth seeking."""

    @property
    def is_ratio(self) -> bool:
        return self.is_timing and min(itertools.chain(self.earlier, *self.pairs), default=1) > 0

    @property
    def outcome(self) -> Literal["won", "lost"] | None:
        """None while more pairs are needed. To lose is to show no gain that is worth seeking."""
        if len(self.pairs) < LEAST_PAIRS:
            return None
        return self._score_test() if self._may_agree_by_luck else self._t_test()

    @property
    def gain(self) -> Gain:
        mean, error, freedom = self._estimate()
        reach = _t(0.025, freedom) * error
        ends = [mean, mean - reach, mean + reach]
        if self.is_ratio:
            ends = [math.exp(min(end, 700)) for end in ends]
        value, low, high = ends
        return Gain(value=value, low=low, high=high, is_ratio=self.is_ratio, pairs=len(self.pairs))

    @property
    def seems_to_gain(self) -> bool:
        """Whether the best guess is a gain that matters, however unsure that guess is."""
        mean, error, _ = self._estimate()
        error_at_cap = error * math.sqrt(len(self.pairs) / self.cap)
        return mean > max(error_at_cap, LEAST_GAIN if self.is_ratio else 0)

    def bounds(self, risk: float) -> tuple[float, float]:
        """The true gain lies beyond each with that chance. A ratio is given as its logarithm."""
        mean, error, freedom = self._estimate()
        reach = _t(risk, freedom) * error
        return mean - reach, mean + reach

    def score_beside(self, incumbent: float) -> float:
        """The candidate's score on the incumbent's scale, whatever the machine's speed was."""
        mean = self.sign * self._estimate().mean
        return incumbent * math.exp(mean) if self.is_ratio else incumbent + mean

    @property
    def _may_agree_by_luck(self) -> bool:
        """Whether scores take few values, or vary in a way of which the baseline told nothing."""
        if not (self.is_timing or self.earlier):
            return True
        return any(map(_takes_few_values, [self.earlier, *zip(*self.pairs, strict=True)]))

    def _t_test(self) -> Literal["won", "lost"] | None:
        gains = self._gains()
        is_ratio = self.is_ratio
        estimate = self._estimate_from(gains, is_ratio=is_ratio, may_trim=True)
        least = LEAST_MARGIN if is_ratio else 0
        if estimate.mean - _t(self.risk, estimate.freedom) * estimate.error > least:
            return "won"
        if is_ratio and len(self.earlier) > 2 and self._is_plain_gain(min(gains)):
            return "won"
        return "lost" if self._is_hopeless(estimate) or len(self.pairs) >= self.cap else None

    def _score_test(self) -> Literal["won", "lost"] | None:
        """The worst loss counts twice, since a rare bad score is seen less than it happens."""
        gains = self._gains()
        count = len(gains)
        worst = min(0, *gains)
        needed = -statistics.NormalDist().inv_cdf(self.risk)
        if math.fsum(gains) + worst > needed * math.hypot(*gains, worst):
            return "won"
        if min(gains) > 0 and count < MOST_PAIRS:  # The cap must not end a run of wins.
            return None
        if not any(gains) and count < LEAST_CAP:  # A few ties say nothing.
            return None
        estimate = _Estimate(statistics.fmean(gains), math.hypot(*gains) / count, count)
        return "lost" if self._is_hopeless(estimate) or count >= self.cap else None

    def _is_hopeless(self, estimate: _Estimate) -> bool:
        spread = estimate.error * math.sqrt(len(self.pairs))
        sought = smallest_gain(spread, self.cap, is_ratio=self.is_ratio)
        return estimate.mean + _t(self.haste, estimate.freedom) * estimate.error <= sought

    def _is_plain_gain(self, least: float) -> bool:
        """Whether every pair gains so much that no more are needed, however late in the night."""
        return least > CLEAR_GAIN and least > 1.4 * spread_of_a_pair(self.earlier, is_ratio=True)

    def _gains(self) -> list[float]:
        if self.is_ratio:
            return [self.sign * math.log(ours / theirs) for ours, theirs in self.pairs]
        return [self.sign * (ours - theirs) for ours, theirs in self.pairs]

    def _estimate(self) -> _Estimate:
        may_trim = not self._may_agree_by_luck
        return self._estimate_from(self._gains(), is_ratio=self.is_ratio, may_trim=may_trim)

    def _estimate_from(self, gains: list[float], *, is_ratio: bool, may_trim: bool) -> _Estimate:
        gains = sorted(gains)
        count = len(gains)
        cut = int(_TRIM * count) if may_trim and is_ratio and count >= LEAST_CAP else 0
        kept = gains[cut : count - cut]
        capped = kept[:1] * cut + kept + kept[-1:] * cut
        squares = _squares(capped) * count / len(kept)
        prior = 0
        if count < LEAST_CAP and self.earlier:
            prior = min(_MOST_PRIOR, len(self.earlier) - 1)
            squares += prior * spread_of_a_pair(self.earlier, is_ratio=is_ratio) ** 2
        freedom = max(1, len(kept) - 1 + prior)
        return _Estimate(statistics.fmean(kept), math.sqrt(squares / freedom / count), freedom)


def _takes_few_values(scores: Sequence[float]) -> bool:
    return 0 < len(set(scores)) <= min(FEW_VALUES, 2 * len(scores) / 3)


def _squares(values: Sequence[float]) -> float:
    """The sum of the squares of their distances from their mean."""
    distance = math.dist(values, [statistics.fmean(values)] * len(values))
    return distance * distance


@functools.lru_cache(maxsize=1000)
def _t(chance: float, freedom: int) -> float:
    """The value that Student's t passes with that chance."""
    from scipy.special import stdtrit  # It is imported late, since that is slow.

    return -float(stdtrit(freedom, chance))
