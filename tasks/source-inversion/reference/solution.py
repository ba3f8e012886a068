"""Non-negative least squares on a fine grid, averaged over the doubt about the wind."""

import numpy as np
import world
from scipy.optimize import nnls
from world import Array

PLACES = np.mgrid[0.1:0.9:21j, 0.1:0.9:21j].reshape(2, -1).T
TRIES = 4


def locate(sensors: Array, winds: Array, readings: Array) -> Array:
    rng, rates = np.random.default_rng(0), np.zeros(len(PLACES))
    weights = 1 / (3 * world.BACKGROUND + 2 * world.NOISE * readings.ravel().clip(0))
    for _ in range(TRIES):
        shaken = winds + rng.normal(0, world.WIND_DOUBT / 3, len(winds))
        effects = world.plumes(PLACES, sensors, shaken).reshape(readings.size, -1)
        rates += nnls(effects * weights[:, None], readings.ravel() * weights)[0] / TRIES
    return np.column_stack([PLACES, rates.clip(0, 1)])
