"""Plane stress on a grid of unit squares, with Young's modulus 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.linalg import spsolve

Array = NDArray[Any]

POISSON, EMPTY_STIFFNESS = 0.3, 1e-9


def cell_stiffness() -> Array:
    """Of a bilinear element, by two-point Gauss quadrature."""
    elasticity = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    across, down = np.array([-1, 1, 1, -1]), np.array([-1, -1, 1, 1])
    total = np.zeros((8, 8))
    for x, y in zip(across / np.sqrt(3), down / np.sqrt(3), strict=True):
        strain = np.zeros((3, 8))
        strain[0, ::2] = strain[2, 1::2] = across * (1 + down * y) / 2
        strain[1, 1::2] = strain[2, ::2] = down * (1 + across * x) / 2
        total += strain.T @ elasticity @ strain / 4
    return total / (1 - POISSON**2)


def solve(stiffness: Array) -> tuple[float, Array]:
    """The compliance, and each cell's strain energy if it were solid. `stiffness` is 0 to 1."""
    rows, columns = stiffness.shape
    nodes = np.arange((rows + 1) * (columns + 1)).reshape(columns + 1, rows + 1).T
    corners = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=2)
    freedoms, cell = (2 * corners[..., None] + [0, 1]).reshape(-1, 8), cell_stiffness()
    values = np.maximum(stiffness, EMPTY_STIFFNESS).reshape(-1, 1) * cell.ravel()
    places = np.repeat(freedoms, 8, axis=1).ravel(), np.tile(freedoms, 8).ravel()
    matrix, fixed = coo_array((values.ravel(), places)).tocsc(), 2 * (rows + 1)
    load, moved = np.zeros(2 * nodes.size), np.zeros(2 * nodes.size)
    load[2 * nodes[rows // 2, -1] + 1] = 1
    moved[fixed:] = spsolve(matrix[fixed:, fixed:], load[fixed:])
    energy = ((moved[freedoms] @ cell) * moved[freedoms]).sum(axis=1)
    return float(load @ moved), energy.reshape(rows, columns)


def corner_joints(solid: Array) -> Array:
    """The top left cell of each block of four that is a checkerboard."""
    a, b, c, d = solid[:-1, :-1], solid[:-1, 1:], solid[1:, :-1], solid[1:, 1:]
    return np.argwhere((a == d) & (b == c) & (a != b))
