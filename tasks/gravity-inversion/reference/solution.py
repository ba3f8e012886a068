"""The best linear estimate, under the statistics of the simulated cases that fit best."""

import numpy as np
import world
from world import Array

_rng = np.random.default_rng(0)
DENSITIES = np.array([world.make_density(_rng).ravel() for _ in range(6000)])
READINGS = DENSITIES @ world.KERNEL.T


def invert(readings: Array) -> Array:
    nearest = np.argsort(((READINGS - readings) ** 2).sum(axis=1))[:400]
    densities, clean = DENSITIES[nearest], READINGS[nearest]
    spread = clean - clean.mean(axis=0)
    covariance = spread.T @ spread + len(nearest) * 4 * world.NOISE**2 * np.eye(len(readings))
    weights = spread @ np.linalg.solve(covariance, readings - clean.mean(axis=0))
    density: Array = densities.mean(axis=0) + weights @ densities
    return density.clip(0, 1).reshape(world.ROWS, world.COLUMNS)
