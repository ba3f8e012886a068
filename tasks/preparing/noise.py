"""What agents start from: its score, and how much that varies."""

import math
import statistics

from pydantic import BaseModel, ConfigDict

from teamrace.verifiers import comparison
from teamrace.verifiers.checks import Check
from teamrace.verifiers.printed_score import Reading
from teamrace.verifiers.same_work.record import Record

LEAST_TIMING_NOISE = 0.02
"""A few timings can agree by luck, so their noise is taken to be at least this share."""
_ROUNDING = 1e-9


def differ(first: float, second: float) -> bool:
    return not math.isclose(first, second, rel_tol=_ROUNDING)


class Baseline(BaseModel):
    model_config = ConfigDict(frozen=True)

    scores: list[float] = []
    """Empty if there is no valid answer to start from."""
    timed: bool = False
    remark: str = ""
    """The end of the feedback: the line with the score, or why there is none."""
    reading: Reading | None = None
    """Which number is the score, if a command prints it."""
    values: dict[str, float] = {}
    """The other named values that it prints."""
    seconds: float = 0
    """How long one measurement takes."""
    memory: int = 0
    """The most bytes that a repository's scoring command held."""
    right_code: Check | None = None
    """Whether a repository's commands were shown to run the copy's code."""
    second_run: float | None = None
    """The seconds that a timed command takes if it finds the files that its first run left."""
    record: Record | None = None
    """What a repository's commands did. Each patch is held against it."""
    profile: str = ""
    """The functions in which a repository's scoring command spends its time, one to a line."""

    @property
    def score(self) -> float | None:
        return statistics.median(self.scores) if self.scores else None

    @property
    def noise(self) -> float:
        """The range of the repeats."""
        low, high = min(self.scores, default=0), max(self.scores, default=0)
        least = LEAST_TIMING_NOISE * abs(self.score or 0) * self.timed
        return max(high - low if differ(low, high) else 0, least)

    @property
    def needs_confirming(self) -> bool:
        """Whether scores vary, so that a best must win a comparison."""
        return self.timed or self.noise > 0

    @property
    def is_ratio(self) -> bool:
        """Whether gains are told as ratios, and not as differences."""
        return self.timed and min(self.scores, default=1) > 0

    @property
    def spread(self) -> float:
        """The standard deviation of the gain in one pair of measurements."""
        return comparison.spread_of_a_pair(self.scores, is_ratio=self.is_ratio)

    @property
    def smallest_gain(self) -> float:
        """The least gain that comparisons usually find: a share, or else a difference in score."""
        cap = comparison.most_pairs(self.seconds)
        gain = comparison.smallest_gain(self.spread, cap, is_ratio=self.is_ratio)
        return math.expm1(gain) if self.is_ratio else gain
