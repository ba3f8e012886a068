"""The sources, their plumes, and how an estimate is judged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SENSORS, WINDS, BLUR = 12, 8, 0.05
WIND_DOUBT, NOISE, BACKGROUND = 0.06, 0.15, 0.02


def plumes(places: Array, sensors: Array, winds: Array) -> Array:
    """By wind, sensor and place: what a source of rate 1 there would read. A wind is an angle."""
    east, north = np.moveaxis(sensors[:, None] - places[None], 2, 0)
    cos, sin = np.cos(winds)[:, None, None], np.sin(winds)[:, None, None]
    downwind, crosswind = east * cos + north * sin, north * cos - east * sin
    width = 0.03 + 0.2 * downwind.clip(0)
    reading = np.exp(-(crosswind**2 + downwind.clip(None, 0) ** 2) / (2 * width**2))
    return np.array(reading * 0.1 / width)


def make_case(rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """The sensors, the winds as reported, the readings, and the true sources."""
    count = rng.integers(2, 6)
    sources = np.c_[rng.uniform(0.1, 0.9, (count, 2)), rng.uniform(0.3, 1, count)]
    sensors, winds = rng.random((SENSORS, 2)), rng.uniform(0, 2 * np.pi, WINDS)
    clean = plumes(sources[:, :2], sensors, winds) @ sources[:, 2]
    noisy = clean * rng.lognormal(0, NOISE, clean.shape) + rng.normal(0, BACKGROUND, clean.shape)
    return sensors, winds + rng.normal(0, WIND_DOUBT, WINDS), noisy, sources


def blurred(sources: Array) -> Array:
    axis = np.linspace(-0.15, 1.15, 52)
    across, up = (np.exp(-((axis - sources[:, [n]]) ** 2) / (2 * BLUR**2)) for n in (0, 1))
    image: Array = (up * sources[:, [2]]).T @ across
    return image[::-1]


def error(found: Array, sources: Array) -> float:
    truth = blurred(sources)
    return min(2, float(np.abs(blurred(found) - truth).sum() / truth.sum()))
