"""A transformer's MLP block."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LATE = "x"


def sizes(scale: int) -> dict[str, int]:
    return {"T": 128, "D": 256, "H": 1024 * scale}


def make_inputs(rng: np.random.Generator, size: dict[str, int]) -> dict[str, Array]:
    tokens, width, hidden = size.values()
    return {
        "x": rng.normal(size=(tokens, width)),
        "up": rng.normal(0, width**-0.5, (width, hidden)),
        "down": rng.normal(0, hidden**-0.5, (hidden, width)),
    }


def expected(x: Array, up: Array, down: Array) -> Array:
    hidden = x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-6) @ up
    return np.array(x + hidden / (1 + np.exp(-1.702 * hidden)) @ down)
