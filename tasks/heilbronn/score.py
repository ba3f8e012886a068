"""The least area among all triples of points, as a share of the enclosing triangle."""

import itertools
import math

TOLERANCE = 1e-12
ROOT_3 = math.sqrt(3)


def score(answer: dict[str, list[list[float]]], n: int) -> tuple[float, str, object] | str:
    points = [[float(value) for value in point] for point in answer["points"]]
    for index, (x, y) in enumerate(points):
        distance = max(-y, (y - ROOT_3 * x) / 2, (y - ROOT_3 * (1 - x)) / 2)
        if distance > TOLERANCE:
            return f"points[{index}] lies outside the triangle by {distance:.3g}."

    def area(triple: tuple[int, ...]) -> float:
        (ax, ay), (bx, by), (cx, cy) = (points[index] for index in triple)
        return abs((bx - ax) * (cy - ay) - (cx - ax) * (by - ay)) / 2

    smallest = min(itertools.combinations(range(n), 3), key=area)
    picture = {
        "guides": sides([[0, 0], [1, 0], [0.5, ROOT_3 / 2]]),
        "lines": sides([points[index] for index in smallest]),
        "points": points,
    }
    feedback = f"The smallest triangle has the points {list(smallest)}."
    return area(smallest) / (ROOT_3 / 4), feedback, picture


def sides(corners: list[list[float]]) -> list[list[float]]:
    return [start + end for start, end in itertools.combinations(corners, 2)]
