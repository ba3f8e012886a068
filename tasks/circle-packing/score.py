"""The sum of radii of circles packed in the unit square."""

import itertools
import math

TOLERANCE = 1e-12


def score(answer: dict[str, list[list[float]]], n: int) -> tuple[float, str, object] | str:
    circles = [[float(value) for value in circle] for circle in answer["circles"]]
    for index, (x, y, radius) in enumerate(circles):
        if radius <= 0:
            return f"circles[{index}] has the radius {radius:g}, which is not positive."
        if (excess := radius - min(x, y, 1 - x, 1 - y)) > TOLERANCE:
            return f"circles[{index}] reaches outside the square by {excess:.3g}."
    for i, j in itertools.combinations(range(n), 2):
        overlap = circles[i][2] + circles[j][2] - math.dist(circles[i][:2], circles[j][:2])
        if overlap > TOLERANCE:
            return f"circles[{i}] and circles[{j}] overlap by {overlap:.3g}."
    square = [(0, 0, 1, 0), (1, 0, 1, 1), (1, 1, 0, 1), (0, 1, 0, 0)]
    return math.fsum(radius for _, _, radius in circles), "", {"guides": square, "circles": circles}
