"""The expected best of K teams. Higher is better here, so negate a minimised task's scores."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

CONFIDENCE, DRAWS = 0.95, 2000

_TAIL_DOUBT = 0.9
"""A true tail is lighter or heavier than an exponential one. This was set by simulation."""
_CELLS_AT_ONCE = 2_000_000


def expected_best(scores: ArrayLike, teams: int) -> float:
    """The mean, over every subset of that size, of its best."""
    ranked = np.sort(np.asarray(scores, float))[::-1]
    pool = len(ranked)
    if not 1 <= teams <= pool:
        raise ValueError(f"a pool of {pool} has no subset of {teams}")
    # Each weight from the one before, since the binomial coefficients would overflow.
    ranks = np.arange(pool, teams, -1)
    weights = teams / pool * np.cumprod(np.r_[1, (ranks - teams) / (ranks - 1)])
    return float(ranked[0] - weights @ (ranked[0] - ranked[: len(weights)]))


@functools.cache
def normal_best(count: int) -> float:
    """a_K: the expected greatest of that many standard normals."""
    from scipy.special import log_ndtr

    x, step = np.linspace(-12, 12, 4801, retstep=True)
    density = count * np.exp((count - 1) * log_ndtr(x) - x**2 / 2) / np.sqrt(2 * np.pi)
    return round(float(x @ density * step), 12) + 0.0


def bootstrap(
    scores: ArrayLike, teams: int, rng: np.random.Generator, draws: int = DRAWS
) -> Floats:
    """Draws of the true expected best, from two scores or more.

    It is the Bayesian bootstrap, with an exponential tail at each end. Plain resampling can never
    pass the best score seen, so it is far too sure when `teams` is near the pool's size.
    """
    ranked = np.sort(np.asarray(scores, float))
    at_once = max(1, _CELLS_AT_ONCE // max(len(ranked), teams))
    counts = [min(at_once, draws - done) for done in range(0, draws, at_once)]
    return np.concatenate([_draw(ranked, teams, rng, count) for count in counts])


def interval(draws: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def _draw(ranked: Floats, teams: int, rng: np.random.Generator, count: int) -> Floats:
    gaps = rng.standard_exponential((count, len(ranked) + 1)).cumsum(axis=1)
    places = gaps[:, :-1] / gaps[:, -1:]  # Where the scores might lie in their distribution.
    below = places**teams
    masses = np.diff(below, axis=1)  # Each lies somewhere between its two scores.
    between = masses @ ranked[:-1] + masses @ np.diff(ranked) * rng.random(count)
    ends = below[:, 0] * ranked[0] + (1 - below[:, -1]) * ranked[-1]
    order = np.arange(1, teams + 1)
    past_top = ((1 - places[:, -1:] ** order) / order).sum(axis=1) * _tail(ranked, rng, count)
    past_bottom = below[:, 0] / teams * _tail(-ranked[::-1], rng, count)
    return np.asarray(between + ends + past_top - past_bottom)


def _tail(ranked: Floats, rng: np.random.Generator, count: int) -> Floats:
    """Draws of the upper tail's scale, from how far the top few stand above the next."""
    few = min(len(ranked) - 1, max(3, round(len(ranked) ** 0.5)))
    scale = (ranked[-few:] - ranked[-few - 1]).sum() / rng.standard_gamma(few, count)
    return np.asarray(scale * rng.lognormal(0, _TAIL_DOUBT, count))


def why_not_normal(scores: Floats) -> str | None:
    from scipy.stats import shapiro

    if len(scores) < 5 or scores.min() == scores.max():
        return None
    for end, words in (
        (scores.min(), "share the worst score"),
        (scores.max(), "pile up at the best score"),
    ):
        if (tied := int((scores == end).sum())) >= max(2, 0.2 * len(scores)):
            return f"{tied:,} of {len(scores):,} {words}"
    thinned = np.sort(scores)[:: 1 + len(scores) // 5000]
    fit, chance = shapiro((thinned - thinned.mean()) / np.ptp(thinned))
    return f"Shapiro-Wilk W is {fit:.2f}" if chance < 0.01 and fit < 0.95 else None
