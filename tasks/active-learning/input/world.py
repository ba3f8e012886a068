"""The data sets, and the learner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

POOL, TEST, FEATURES, CLASSES, CLUSTERS = 800, 1500, 8, 6, 30
BATCH, ROUNDS, WRONG_LABELS, OUTLIERS = 5, 12, 0.05, 0.1


def make_case(rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """The pool with its labels, and the test points with theirs."""
    centres, sizes = rng.normal(0, 1, (CLUSTERS, FEATURES)), rng.dirichlet([0.8] * CLUSTERS)
    cluster = rng.choice(CLUSTERS, POOL + TEST, p=sizes)
    widths = rng.uniform(0.3, 0.7, (CLUSTERS, FEATURES))
    points, truth = rng.normal(centres[cluster], widths[cluster]), cluster % CLASSES
    is_outlier = rng.random(POOL) < OUTLIERS
    pool = np.where(is_outlier[:, None], rng.normal(0, 2, (POOL, FEATURES)), points[:POOL])
    is_wrong = is_outlier | (rng.random(POOL) < WRONG_LABELS)
    labels = np.where(is_wrong, rng.integers(CLASSES, size=POOL), truth[:POOL])
    return pool, labels, points[POOL:], truth[POOL:]


def similarity(first: Array, second: Array) -> Array:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.array(np.exp(-squares / 6))


def predict(known: Array, labels: Array, points: Array) -> Array:
    """Kernel ridge regression. A column for each class, of which the greatest wins."""
    weights = np.linalg.solve(
        similarity(known, known) + 0.2 * np.eye(len(known)), np.eye(CLASSES)[labels]
    )
    return np.array(similarity(points, known) @ weights)
