"""Cut the board again and again where each side gets the share that it wants."""

import numpy as np
import world
from world import Array


def place(points: Array, areas: Array) -> Array:
    boxes = np.zeros((len(points), 4), dtype=int)
    pending = [(np.arange(len(points)), np.array([0, 0, world.SIDE, world.SIDE]))]
    while pending:
        members, box = pending.pop()
        if len(members) == 1:
            boxes[members[0]] = trimmed(box, points[members[0]], areas[members[0]])
            continue
        cuts = (cut for axis in (0, 1) for cut in cuts_along(axis, members, box, points, areas))
        _, axis, at = min(cuts)
        lower, upper, is_below = box.copy(), box.copy(), points[members, axis] < at
        lower[axis + 2] = upper[axis] = at
        pending += [(members[is_below], lower), (members[~is_below], upper)]
    return boxes


def cuts_along(
    axis: int, members: Array, box: Array, points: Array, areas: Array
) -> list[tuple[float, int, int]]:
    """Each with how unfair it is."""
    order = members[np.argsort(points[members, axis])]
    places, start, length = points[order, axis], box[axis], box[axis + 2] - box[axis]
    wanted = np.cumsum(areas[order])[:-1] / areas[order].sum()
    at = np.clip(start + wanted * length, places[:-1] + 1, places[1:]).astype(int)
    unfair = ((at - start) / length - wanted) ** 2 / (wanted * (1 - wanted)) ** 1.5 + 1 / length
    return [(unfair[n], axis, at[n]) for n in np.flatnonzero(places[:-1] < places[1:])]


def trimmed(box: Array, point: Array, area: int) -> Array:
    width = min(box[2] - box[0], max(1, area // (box[3] - box[1])))
    left = min(point[0], box[2] - width)
    return np.array([left, box[1], left + width, box[3]])
