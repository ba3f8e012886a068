"""The ground, and how it is measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROWS, COLUMNS, NOISE = 20, 40, 0.15

DEPTH, ACROSS = np.mgrid[:ROWS, :COLUMNS] + 0.5
STATIONS = np.array(
    [(x, -0.5) for x in np.linspace(0, COLUMNS, 48)] + [(30.0, z) for z in range(1, ROWS, 2)]
)
_run, _drop = ACROSS.ravel() - STATIONS[:, :1], DEPTH.ravel() - STATIONS[:, 1:]
KERNEL: Array = 2 * _drop / (_run**2 + _drop**2)
"""The downward pull of each cell at each station."""


def make_density(rng: np.random.Generator) -> Array:
    """One to three bodies: tilted ellipses and slabs. A later one cuts through an earlier one."""
    density = np.zeros((ROWS, COLUMNS))
    for _ in range(rng.integers(1, 4)):
        x, z = ACROSS - rng.uniform(5, 35), DEPTH - rng.uniform(3, 14)
        tilt, power = rng.uniform(0, np.pi), rng.choice([2, 8])
        along = (x * np.cos(tilt) + z * np.sin(tilt)) / rng.uniform(3, 8)
        athwart = (z * np.cos(tilt) - x * np.sin(tilt)) / rng.uniform(1.2, 3)
        density[along**power + athwart**power <= 1] = rng.uniform(0.4, 1)
    return density


def make_case(rng: np.random.Generator) -> tuple[Array, Array]:
    """The readings, and the truth."""
    density = make_density(rng)
    return KERNEL @ density.ravel() + rng.normal(0, NOISE, len(STATIONS)), density
