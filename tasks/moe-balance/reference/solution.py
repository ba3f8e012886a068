"""Forecast from the last windows, then make the few changes that pay for themselves."""

import numpy as np
import world
from world import Array


def place(history: Array, previous: Array) -> Array:
    load, placement = 0.8 * history[-1] + 0.2 * history[-2], previous.copy()
    for _ in range(10):
        best = min(changes(placement, load), key=lambda each: unevenness(each, load))
        if unevenness(placement, load) - unevenness(best, load) < 3 * world.MOVE_COST:
            break
        placement = best
    return placement


def changes(placement: Array, load: Array) -> list[Array]:
    """Copy the busiest device's hottest expert into a spare slot, or swap with the idlest."""
    copies, loads = np.bincount(placement.ravel()), world.device_loads(placement, load)
    busiest, idlest, found = loads.argmax(), loads.argmin(), []
    hot = max(placement[busiest], key=lambda expert: load[expert] / copies[expert])
    for spare in np.argwhere(copies[placement] > 1):
        found.append(placement.copy())
        found[-1][tuple(spare)] = hot
    for ours, theirs in np.ndindex(world.SLOTS, world.SLOTS):
        found.append(placement.copy())
        found[-1][busiest, ours] = placement[idlest, theirs]
        found[-1][idlest, theirs] = placement[busiest, ours]
    return found


def unevenness(placement: Array, load: Array) -> float:
    loads = world.device_loads(placement, load)
    return float(((loads / loads.mean()) ** 6).mean() ** (1 / 6))
