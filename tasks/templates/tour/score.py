"""Agents see task.md and a copy of starter/. All else in this folder is hidden from them."""

import math
from typing import Any

TOWNS = [(5, 10), (90, 85), (50, 5), (15, 90), (95, 20), (40, 55), (60, 95), (10, 50)]


def score(answer: Any) -> float | str:
    """Return the score, or as text, why the answer is invalid."""
    tour = answer.get("tour") if isinstance(answer, dict) else None
    if not isinstance(tour, list) or not all(type(town) is int for town in tour):
        return 'The answer must be {"tour": [...]}, with whole numbers in the list.'
    if sorted(tour) != list(range(len(TOWNS))):
        return f"The tour must visit each town from 0 to {len(TOWNS) - 1} exactly once."
    legs = zip(tour, tour[1:] + tour[:1], strict=True)
    return sum(math.dist(TOWNS[start], TOWNS[end]) for start, end in legs)
