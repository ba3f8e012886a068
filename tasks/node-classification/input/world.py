"""Graphs whose nodes are to be labelled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NODES, CLASSES, MODES, FEATURES, LABELLED, DEGREE = 3000, 6, 3, 24, 120, 7


def make_case(rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """The edges, the features, the labels that are given, and all labels."""
    truth = rng.choice(CLASSES, NODES, p=rng.dirichlet([8] * CLASSES))
    modes = rng.normal(0, 0.25, (CLASSES, 1, FEATURES)) + rng.normal(
        0, 0.25, (CLASSES, MODES, FEATURES)
    )
    features = modes[truth, rng.integers(MODES, size=NODES)] + rng.standard_t(5, (NODES, FEATURES))
    affinity = rng.random((CLASSES, CLASSES)) ** 4
    affinity = (affinity + affinity.T) / 2 + 0.03
    activity = rng.pareto(2.5, NODES) + 0.5
    pairs = rng.choice(NODES, (20 * DEGREE * NODES, 2), p=activity / activity.sum())
    is_kept = rng.random(len(pairs)) < affinity[truth[pairs[:, 0]], truth[pairs[:, 1]]]
    edges = pairs[is_kept & (pairs[:, 0] != pairs[:, 1])][: DEGREE * NODES // 2]
    given = np.where(rng.permutation(NODES) < LABELLED, truth, -1)
    return np.unique(np.sort(edges), axis=0), features, given, truth
