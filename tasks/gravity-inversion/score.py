"""The relative error of the recovered density."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0x1BE4D7037E19C03F4131B98B, "unseen": 0x22987FDD873B84190D5D180E}


def score(answer: Any, cases: str) -> tuple[float, str, object]:
    rng, errors = np.random.default_rng(SEEDS[cases]), []
    for _ in range(24):
        readings, truth = world.make_case(rng)
        found = answer.expect(answer.invert(readings), *truth.shape)
        errors.append(min(2, float(np.linalg.norm(found - truth) / np.linalg.norm(truth))))
    picture = {
        "fields": {
            "recovered, in the last case": found.clip(0, 1).round(2),
            "the truth": truth.round(2),
        }
    }
    return (
        float(np.mean(errors)),
        f"The cases range from {min(errors):.3f} to {max(errors):.3f}.",
        picture,
    )
