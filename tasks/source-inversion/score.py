"""How far the located sources are from the true ones."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0x511BA1B7DBFD898CB9092F5C, "unseen": 0x55BA6666BBC6E4ADB4330114}


def score(answer: Any, cases: str) -> tuple[float, str, object] | str:
    rng, errors = np.random.default_rng(SEEDS[cases]), []
    for _ in range(24):
        *given, truth = world.make_case(rng)
        found = answer.expect(answer.locate(*given), None, 3)
        if len(found) > 500 or (found < 0).any() or (found[:, :2] > 1).any():
            return "Give up to 500 sources, each inside the square and with no negative rate."
        errors.append(world.error(found, truth))
    maps = {"located, in the last case": found, "the truth": truth}
    picture = {
        "fields": {name: world.blurred(each).clip(0, 1).round(2) for name, each in maps.items()}
    }
    return (
        float(np.mean(errors)),
        f"The cases range from {min(errors):.3f} to {max(errors):.3f}.",
        picture,
    )
