"""The advertisers' mean satisfaction."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0x179BFC98A1CD916D95A38292, "unseen": 0x886403C2730A8789565CDBC7}


def score(answer: Any, cases: str) -> tuple[float, str, object] | str:
    rng, means = np.random.default_rng(SEEDS[cases]), []
    for case in range(10):
        points, areas = world.make_case(rng)
        boxes = answer.expect(answer.place(points, areas), len(points), 4, whole=True)
        if fault := world.fault(boxes, points):
            return f"In case {case + 1}: {fault}"
        means.append(float(world.satisfaction(boxes, areas).mean()))
    picture = {"boxes": boxes, "text": f"The last case, with {len(points)} advertisers."}
    return (
        float(np.mean(means)),
        f"The cases range from {min(means):.3f} to {max(means):.3f}.",
        picture,
    )
