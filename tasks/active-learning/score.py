"""The area under the learning curve."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0xB03EE76DBEE7B790833B5073, "final": 0x7F0028C3BEF517F5B7516981}


def score(answer: Any, cases: str) -> tuple[float, str, object] | str:
    rng, curve = np.random.default_rng(SEEDS[cases]), np.zeros(world.ROUNDS)
    for _ in range(8):
        pool, labels, tests, truth = world.make_case(rng)
        chosen = np.zeros(0, dtype=int)
        for step in range(world.ROUNDS):
            batch = answer.expect(
                answer.choose(pool, chosen, labels[chosen]), world.BATCH, whole=True
            )
            chosen = np.concatenate([chosen, batch])
            if batch.min() < 0 or batch.max() >= len(pool) or len(set(chosen)) < len(chosen):
                return f"Each index must be from 0 to {len(pool) - 1}, and be chosen only once."
            is_right = world.predict(pool[chosen], labels[chosen], tests).argmax(axis=1) == truth
            curve[step] += np.mean([is_right[truth == kind].mean() for kind in set(truth)]) / 8
    picture = {
        "guides": [(0, 0, 0, 1), (0, 0, len(curve) - 1, 0)],
        "lines": [(n, curve[n], n + 1, curve[n + 1]) for n in range(len(curve) - 1)],
        "stretch": True,
        "text": f"Accuracy by round, from {curve[0]:.0%} to {curve[-1]:.0%}.",
    }
    return float(curve.mean()), f"By round: {curve.round(2).tolist()}.", picture
