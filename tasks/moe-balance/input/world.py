"""Traffic to the experts, and the worth of a placement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EXPERTS, DEVICES, SLOTS = 64, 16, 5
WARM_UP, WINDOWS, MOVE_COST = 24, 40, 0.003
FIRST_PLACEMENT = np.arange(DEVICES * SLOTS).reshape(DEVICES, SLOTS) % EXPERTS


def make_trace(rng: np.random.Generator) -> Array:
    """A row for each window. Topics, each with favourite experts, come and go in cycles."""
    time = np.arange(WARM_UP + WINDOWS)[:, None]
    topics = rng.dirichlet([0.35] * EXPERTS, 4)
    cycles = np.exp(np.sin(2 * np.pi * (time / rng.uniform(6, 20, 4) + rng.random(4))))
    drift = np.cumsum(rng.normal(0, 0.06, (len(time), EXPERTS)), axis=0)
    bursts = rng.exponential(1, drift.shape) * (rng.random(drift.shape) < 0.01)
    for row in range(1, len(time)):
        bursts[row] += 0.7 * bursts[row - 1]
    rates = cycles @ topics * np.exp(drift) * (1 + 2 * bursts)
    return np.array(rng.poisson(20_000 * rates / rates.sum(axis=1, keepdims=True)))


def device_loads(placement: Array, load: Array) -> Array:
    copies = np.bincount(placement.ravel(), minlength=EXPERTS)
    return np.array((load / copies)[placement].sum(axis=1))


def balance(placement: Array, previous: Array, load: Array) -> float:
    loads = device_loads(placement, load)
    return max(0, float(loads.mean() / loads.max() - MOVE_COST * (placement != previous).sum()))
