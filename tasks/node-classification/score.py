"""Accuracy on the nodes whose labels were held out."""

from typing import Any

import numpy as np
import world

SEEDS = {"live": 0xC874A07F18A3B23D2DE964E0, "unseen": 0x60D8FC3578B11EA1E1650D5E}


def score(answer: Any, cases: str) -> tuple[float, str, object] | str:
    rng, confusion = np.random.default_rng(SEEDS[cases]), np.zeros((world.CLASSES, world.CLASSES))
    for _ in range(4):
        edges, features, given, truth = world.make_case(rng)
        found = answer.expect(answer.classify(edges, features, given), len(truth), whole=True)
        if found.min() < 0 or found.max() >= world.CLASSES:
            return f"Every label must be from 0 to {world.CLASSES - 1}."
        np.add.at(confusion, (truth[given < 0], found[given < 0]), 1)
    shares = confusion / confusion.sum(axis=1, keepdims=True)
    picture = {"fields": {"true class (down), given label (across)": np.sqrt(shares).round(2)}}
    return float(confusion.trace() / confusion.sum()), "", picture
