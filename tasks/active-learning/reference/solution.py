"""The points that best stand for those parts of the pool that no labelled point is near."""

import numpy as np
import world
from world import Array


def choose(pool: Array, chosen: Array, labels: Array) -> Array:
    near, picked = world.similarity(pool, pool), list(chosen)
    for _ in range(world.BATCH):
        gains = (near - near[picked].max(axis=0, initial=0)).clip(0).sum(axis=1)
        gains[picked] = -1
        picked.append(gains.argmax())
    return np.array(picked[len(chosen) :])
