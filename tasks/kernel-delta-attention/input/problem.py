"""The gated delta rule, with a decay for each channel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LATE = "beta"


def sizes(scale: int) -> dict[str, int]:
    return {"H": 4 * scale, "T": 512, "K": 128, "V": 64}


def make_inputs(rng: np.random.Generator, size: dict[str, int]) -> dict[str, Array]:
    heads, steps, keys, values = size.values()
    q, k = rng.normal(size=(2, heads, steps, keys))
    return {
        "q": q,
        "k": k / np.linalg.norm(k, axis=2, keepdims=True),
        "v": rng.normal(size=(heads, steps, values)),
        "decay": rng.uniform(0.97, 1, q.shape),
        "beta": rng.random((heads, steps)),
    }


def expected(q: Array, k: Array, v: Array, decay: Array, beta: Array) -> Array:
    state, out = np.zeros((len(q), q.shape[2], v.shape[2]), np.float32), np.zeros_like(v)
    for t in range(q.shape[1]):
        state *= decay[:, t, :, None]
        miss = v[:, t, None] - k[:, t, None] @ state
        state += beta[:, t, None, None] * k[:, t, :, None] * miss
        out[:, t] = (q[:, t, None] @ state)[:, 0]
    return out
