"""One step of decoding, in which all heads of a sequence share one cache."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LATE = "query"


def sizes(scale: int) -> dict[str, int]:
    return {"B": 4, "H": 32, "L": 2048 * scale, "D": 128}


def make_inputs(rng: np.random.Generator, size: dict[str, int]) -> dict[str, Array]:
    batch, heads, length, width = size.values()
    return {
        "query": rng.normal(0, 2, (batch, heads, width)),
        "cache": rng.normal(size=(batch, length, width)),
    }


def expected(query: Array, cache: Array) -> Array:
    scores = query @ cache.transpose(0, 2, 1) / query.shape[2] ** 0.5
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return np.array(weights / weights.sum(axis=2, keepdims=True) @ cache)
