"""The one place on a coarse grid that explains the readings best."""

import numpy as np
import world
from world import Array

PLACES = np.mgrid[0.1:0.9:9j, 0.1:0.9:9j].reshape(2, -1).T


def locate(sensors: Array, winds: Array, readings: Array) -> Array:
    effects = world.plumes(PLACES, sensors, winds).reshape(readings.size, -1)
    matches, strengths = readings.ravel() @ effects, (effects**2).sum(axis=0) + 1e-9
    best = np.argmax(matches / np.sqrt(strengths))
    return np.array([[*PLACES[best], np.clip(matches[best] / strengths[best], 0, 1)]])
