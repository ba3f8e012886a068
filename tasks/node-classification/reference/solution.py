"""Mean-field inference, which learns the class means and how classes link as it goes."""

import numpy as np
import world
from scipy.sparse import coo_array
from scipy.special import softmax
from world import Array


def classify(edges: Array, features: Array, labels: Array) -> Array:
    known, features = labels >= 0, features.clip(-3, 3)
    links = coo_array((np.ones(len(edges)), edges.T), shape=(len(labels), len(labels))).tocsr()
    links = links + links.T
    belief = np.eye(world.CLASSES)[labels] * known[:, None]
    for step in range(30):
        means = belief.T @ features / (belief.sum(axis=0)[:, None] + 1)
        evidence = (features @ means.T - (means**2).sum(axis=1) / 2) / 1.5
        if step:
            around = links @ belief
            counts = belief.T @ around + 1
            lift = counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0))
            evidence += links @ np.log(belief @ lift.T) + np.log(belief.mean(axis=0))
        belief = softmax(evidence, axis=1)
        belief[known] = np.eye(world.CLASSES)[labels[known]]
    return np.array(belief.argmax(axis=1))
