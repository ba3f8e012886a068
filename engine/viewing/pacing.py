"""Fit a replay to a chosen length: hurry through the quiet stretches, and pause at each record."""

import bisect
import itertools
import statistics
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState

PAUSE_SECONDS = 4
"""It is long enough to read a caption."""
PAUSES_SHARE = 0.6
"""The pauses take no more of the length than this."""
_SPREAD = 2
"""A stretch between two pieces of news counts as the median one, give or take this factor."""


@dataclass(frozen=True)
class Pacing:
    """It maps seconds of the show to seconds of the race, in straight pieces."""

    shown: list[float]
    raced: list[float]

    @classmethod
    def of_run(cls, folder: RunFolder, whole: RunState, length: float) -> Self:
        with folder.open_log() as log:
            rows = log.fields(Query(types=["post", "post_read"], until=whole.seq), "elapsed")
        news = [elapsed for *_, elapsed in rows if elapsed is not None]
        gains = {step.time for team in whole.teams for step in team.history}
        pauses = {step.time for step in whole.history}
        if len(gains | pauses) * PAUSE_SECONDS <= PAUSES_SHARE * length:
            pauses |= gains
        return cls.fitted(length, whole.raced, [*news, *gains], pauses)

    @classmethod
    def fitted(
        cls, length: float, end: float, news: Iterable[float], pauses: Collection[float]
    ) -> Self:
        """`end`, `news` and `pauses` are times in the race."""
        times = sorted({0, end, *(time for time in (*news, *pauses) if 0 < time < end)})
        gaps = [after - before for before, after in itertools.pairwise(times)]
        if not gaps:
            return cls([0], [0])
        usual = statistics.median(gaps)
        weights = [min(max(gap / usual, 1 / _SPREAD), _SPREAD) for gap in gaps]
        stops = sum(time in pauses for time in times[1:])
        pause = min(PAUSE_SECONDS, PAUSES_SHARE * length / max(1, stops))
        unit = (length - stops * pause) / sum(weights)
        shown = [0.0]
        raced = [0.0]
        for time, weight in zip(times[1:], weights, strict=True):
            shown.append(shown[-1] + weight * unit)
            raced.append(time)
            if time in pauses:
                shown.append(shown[-1] + pause)
                raced.append(time)
        return cls(shown, raced)

    @property
    def length(self) -> float:
        return self.shown[-1]

    def race_time(self, shown: float) -> float:
        return _between(shown, self.shown, self.raced)

    def show_time(self, raced: float) -> float:
        """For a moment with a pause, it is the start of the pause."""
        return _between(raced, self.raced, self.shown)


def _between(x: float, xs: list[float], ys: list[float]) -> float:
    after = bisect.bisect_left(xs, x)
    if after in (0, len(xs)):
        return ys[min(after, len(xs) - 1)]
    share = (x - xs[after - 1]) / (xs[after] - xs[after - 1])
    return min(ys[after], ys[after - 1] + share * (ys[after] - ys[after - 1]))
