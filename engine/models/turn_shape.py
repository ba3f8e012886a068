"""The usual turn of the 27B as an agent, from public transcripts. The lengths are in tokens."""

import itertools
import math
from statistics import NormalDist

MEAN_REPLY = 628
MEDIAN_REPLY = 319
"""Both are from Light-Heart-Labs' MMBT."""
READ_PER_WRITTEN = 0.84
REPLY_SIGMA = math.sqrt(2 * math.log(MEAN_REPLY / MEDIAN_REPLY))
"""Of the log-normal distribution that has this mean and this median."""


def reply_spread(parts: int) -> tuple[float, ...]:
    """Sort replies by length into equal parts. This is each part's mean, over the mean of all."""
    normal = NormalDist()
    below = [normal.cdf(normal.inv_cdf(n / parts) - REPLY_SIGMA) for n in range(1, parts)]
    return tuple(parts * (high - low) for low, high in itertools.pairwise([0, *below, 1]))
