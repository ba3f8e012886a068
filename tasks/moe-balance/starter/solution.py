"""Never move anything."""

import numpy as np
from world import Array


def place(history: Array, previous: Array) -> Array:
    return np.array(previous)
