"""What the samples say of each team size, and which one to use."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from teamrace.engine.analysis import statistics
from teamrace.engine.analysis.evidence import Evidence
from teamrace.engine.analysis.samples import POOLED, Sample, pool_name
from teamrace.tasks.definition.manifest import sign_of
from teamrace.verifiers.common.errors import UserError

_TIES_TO_TRUST = 30
"""Fewer scores that are all equal give no interval, rather than one of no width."""
_EVERY_COUNT_UP_TO = 1000
"""Teams. Past that, the curve has a hundred more points."""


@dataclass(frozen=True)
class SampleGroup:
    """The samples of one team size and variant. Every score is as the task gives it."""

    size: int
    variant: str
    scores: list[float]
    failures: int
    weight: float
    dollars: float | None
    """The mean for a team."""
    mean: float
    sd: float | None
    teams: int
    """As many as the budget pays for."""
    curve: dict[int, float]
    modelled: float | None
    draws: statistics.Floats | None
    not_normal: str | None

    @property
    def name(self) -> str:
        return pool_name(self.size, self.variant)

    @property
    def exact(self) -> float | None:
        return self.curve.get(self.teams)

    @property
    def estimate(self) -> float | None:
        return self.modelled if self.exact is None else self.exact

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.draws is None else statistics.interval(self.draws)


@dataclass(frozen=True)
class Advice:
    best: SampleGroup
    rival: SampleGroup | None
    """The one that it cannot be told from."""
    more_samples: int | None
    """Of each, that would about settle it."""
    is_alone: bool

    @property
    def is_clear(self) -> bool:
        return not (self.rival or self.is_alone)


@dataclass(frozen=True)
class Report:
    evidence: Evidence
    agents: int
    pools: list[SampleGroup]
    left_out: dict[str, int]
    advice: Advice | None

    def as_json(self) -> dict[str, Any]:
        advice = self.advice
        return {
            "agents": self.agents,
            "goal": self.evidence.goal,
            "sizes": [_pool_json(pool) for pool in self.pools if not pool.variant],
            "other_arms": [
                _pool_json(pool) | {"arm": pool.variant} for pool in self.pools if pool.variant
            ],
            "left_out": self.left_out,
            "recommended_team_size": advice.best.size if advice else None,
            "recommendation_is_clear": bool(advice and advice.is_clear),
            "more_samples": advice.more_samples if advice else None,
            "warnings": self.evidence.warnings,
        }


def make_report(evidence: Evidence, agents: int | None) -> Report:
    """Without `agents`: a comparison's own, or else the most that every pool can fill."""
    grouped: dict[tuple[str, int], list[Sample]] = defaultdict(list)
    for sample in evidence.samples:
        if sample.status in POOLED:
            grouped[sample.variant, sample.size].append(sample)
    left_out = Counter[str](each.status for each in evidence.samples if each.status not in POOLED)
    if not grouped:
        counts = ", ".join(f"{count:,} {status}" for status, count in left_out.items())
        raise UserError(
            f"No team is a sample: {counts}.", "Let a run finish without help or culling."
        )
    weights = {key: math.ceil(_weight(pool)) for key, pool in grouped.items()}
    filled = min(weights[key] * len(pool) for key, pool in grouped.items())
    agents = agents or evidence.agents or max(filled, *weights.values())
    sign, rng = sign_of(evidence.goal), np.random.default_rng(0)
    pools = [_pool(grouped[key], agents, sign, evidence.floor, rng) for key in sorted(grouped)]
    return Report(evidence, agents, pools, dict(left_out), _advise(pools, sign))


def _weight(samples: list[Sample]) -> float:
    return max(each.weight or each.size for each in samples)


def _pool(
    samples: list[Sample], agents: int, sign: int, floor: float | None, rng: np.random.Generator
) -> SampleGroup:
    merits = np.sort([sign * each.score for each in samples]).astype(float)
    weight = _weight(samples)
    teams, sd = int(agents / weight + 1e-9), float(merits.std(ddof=1)) if len(merits) > 1 else None
    most = min(teams, len(merits))
    counts = {*range(1, min(most, _EVERY_COUNT_UP_TO) + 1), *range(most, 0, -max(1, most // 100))}
    costs = [each.dollars for each in samples if each.dollars is not None]
    can_spread = bool(teams) and sd is not None
    draws = None
    if can_spread and (sd or len(merits) >= _TIES_TO_TRUST):
        least = -math.inf if floor is None else min(sign * floor, merits[0])
        draws = sign * statistics.bootstrap(merits, teams, rng).clip(least)
    return SampleGroup(
        size=samples[0].size,
        variant=samples[0].variant,
        scores=(sign * merits).tolist(),
        failures=sum(each.status == "no_answer" for each in samples),
        weight=weight,
        dollars=math.fsum(costs) / len(costs) if costs else None,
        mean=sign * math.fsum(merits) / len(merits),
        sd=sd,
        teams=teams,
        curve={count: sign * statistics.expected_best(merits, count) for count in sorted(counts)},
        modelled=sign * float(merits.mean() + (sd or 0) * statistics.normal_best(teams))
        if can_spread
        else None,
        draws=draws,
        not_normal=statistics.why_not_normal(merits),
    )


def _advise(pools: list[SampleGroup], sign: int) -> Advice | None:
    merits = {
        n: sign * e
        for n, pool in enumerate(pools)
        if not pool.variant and (e := pool.estimate) is not None
    }
    if not merits:
        return None
    first, *others = sorted(merits, key=lambda n: -merits[n])
    best = pools[first]
    for place in others:
        rival, lead = pools[place], merits[first] - merits[place]
        if best.draws is None or rival.draws is None:
            return Advice(best, rival, _more_samples(best, rival, lead, None), is_alone=False)
        gaps = sign * (best.draws - rival.draws)
        if statistics.interval(gaps)[0] <= 0:
            return Advice(best, rival, _more_samples(best, rival, lead, gaps), is_alone=False)
    return Advice(best, None, None, is_alone=not others)


def _more_samples(
    best: SampleGroup, rival: SampleGroup, lead: float, gaps: statistics.Floats | None
) -> int | None:
    """If the lead is real. Doubt shrinks with the root of the number of samples."""
    fewest = min(len(best.scores), len(rival.scores))
    if gaps is None:  # A single sample has no spread, so it borrows the other's.
        doubt = 2 * math.sqrt(2) * max(best.sd or 0, rival.sd or 0)
    else:
        low, high = np.quantile(gaps, [0.25, 0.75])
        doubt = 1.45 * float(high - low)  # Half of a 95% interval, without the far tails.
    if lead <= 0 or doubt > 1e6 * lead:
        return None
    return max(2, math.ceil(fewest / 2), math.ceil(fewest * ((doubt / lead) ** 2 - 1)))


def _pool_json(pool: SampleGroup) -> dict[str, Any]:
    return {
        "team_size": pool.size,
        "samples": len(pool.scores),
        "failures": pool.failures,
        "mean": pool.mean,
        "sd": pool.sd,
        "expected_best": {str(count): score for count, score in pool.curve.items()},
        "teams": pool.teams,
        "interval": pool.interval,
        "normal_model": pool.modelled,
        "not_normal": pool.not_normal,
        "dollars_a_team": pool.dollars,
    }
