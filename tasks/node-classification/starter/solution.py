"""The class whose mean features are nearest. It ignores the graph."""

import numpy as np
import world
from world import Array


def classify(edges: Array, features: Array, labels: Array) -> Array:
    means = np.array([features[labels == kind].mean(axis=0) for kind in range(world.CLASSES)])
    return np.array(np.linalg.norm(features[:, None] - means, axis=2).argmin(axis=1))
