"""The next five, which is as good as choosing at random."""

import numpy as np
import world
from world import Array


def choose(pool: Array, chosen: Array, labels: Array) -> Array:
    return np.arange(len(chosen), len(chosen) + world.BATCH)
