"""The smallest density that explains the readings."""

import numpy as np
import world
from world import Array


def invert(readings: Array) -> Array:
    kernel = world.KERNEL
    weights = np.linalg.solve(kernel @ kernel.T + np.eye(len(readings)), readings)
    density: Array = kernel.T @ weights
    return density.reshape(world.ROWS, world.COLUMNS)
