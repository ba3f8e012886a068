"""A square around each point, which stops halfway to the nearest other point."""

import numpy as np
import world
from world import Array


def place(points: Array, areas: Array) -> Array:
    gaps = np.abs(points[:, None] - points).max(axis=2) + world.SIDE * np.eye(
        len(points), dtype=int
    )
    reach = np.minimum((gaps.min(axis=1) - 1) // 2, np.sqrt(areas).astype(int) // 2)[:, None]
    return np.hstack([points - reach, points + 1 + reach]).clip(0, world.SIDE)
