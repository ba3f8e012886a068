"""Advertisers, the rules of a layout, and its worth. After AtCoder Heuristic Contest 001."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIDE = 10_000


def make_case(rng: np.random.Generator) -> tuple[Array, Array]:
    count = round(50 * 4 ** rng.random())
    points = np.column_stack(np.divmod(rng.choice(SIDE**2, count, replace=False), SIDE))
    cuts = np.sort(rng.choice(SIDE**2 - 1, count - 1, replace=False) + 1)
    return points, np.diff(cuts, prepend=0, append=SIDE**2)


def fault(boxes: Array, points: Array) -> str | None:
    low, high = boxes[:, :2], boxes[:, 2:]
    if boxes.min() < 0 or boxes.max() > SIDE:
        return "A rectangle reaches off the board."
    if len(missing := np.flatnonzero(((low > points) | (high <= points)).any(axis=1))):
        return f"Rectangle {missing[0]} does not hold its point."
    overlaps = (np.maximum(low[:, None], low) < np.minimum(high[:, None], high)).all(axis=2)
    if len(pairs := np.argwhere(np.triu(overlaps, 1))):
        return f"Rectangles {pairs[0][0]} and {pairs[0][1]} overlap."
    return None


def satisfaction(boxes: Array, areas: Array) -> Array:
    actual = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return np.array(1 - (1 - np.minimum(actual, areas) / np.maximum(actual, areas)) ** 2)
