"""Scores of the shapes that races give, and how often an interval covers the truth."""

import numpy as np

from teamrace.engine.analysis.statistics import bootstrap, expected_best, interval

SHAPES = {
    "normal": lambda rng, n: rng.normal(10, 2, n),
    "skewed": lambda rng, n: rng.lognormal(0, 0.5, n),
    "failures": lambda rng, n: rng.normal(10, 2, n) * (rng.random(n) > 0.3),
    "ceiling": lambda rng, n: -rng.exponential(1, n),
}


def coverage(shape, pool, teams, trials, draws):
    rng, draw = np.random.default_rng(1), SHAPES[shape]
    truth = expected_best(draw(rng, 1_000_000), teams)
    spans = (interval(bootstrap(draw(rng, pool), teams, rng, draws)) for _ in range(trials))
    return np.mean([low <= truth <= high for low, high in spans])
