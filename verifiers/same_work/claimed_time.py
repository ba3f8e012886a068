"""Hold the time that a benchmark prints against teamrace's own clock.

A command's time has a part that its score counts, and a rest, such as start-up. An honest gain of
any size leaves that rest as it was. With a false clock, the uncounted work is added to it.
"""

import statistics
from collections.abc import Sequence

from teamrace.verifiers.checks import Check, failed, not_possible, passed
from teamrace.verifiers.same_work.record import Preparation, Scoring, Timing
from teamrace.verifiers.verdict import Verdict

LEAST_SHARE = 0.5
"""The baseline's score must be this share of its command's time. Less may be one loop of many."""
REST_MAY_GROW = 1.5
"""A patch's rest may be this many times the baseline's, and more by the next two."""
SHARE_THAT_MAY_MOVE = 0.25
"""So much of the baseline's score may move to start-up, as when a table is built at import."""
GRACE_SECONDS = 0.02


def can_be_held(usual: Sequence[Timing]) -> bool:
    shares = [each.claimed / each.wall for each in usual]
    return bool(shares) and LEAST_SHARE <= statistics.median(shares) <= 1


def is_computed(usual: Sequence[Timing]) -> bool:
    """Whether the time never varies, as a simulated one does not. No clock has measured it."""
    return len(usual) > 1 and len({each.claimed for each in usual}) == 1


def typical(usual: Sequence[Timing]) -> Timing:
    return sorted(usual, key=_rest)[len(usual) // 2]


def hold(usual: Timing, scoring: Scoring) -> Check | None:
    """None if the run was interrupted."""
    if not scoring.timings:
        return None
    seen = scoring.timings[0]
    allowed = REST_MAY_GROW * _rest(usual) + SHARE_THAT_MAY_MOVE * usual.claimed + GRACE_SECONDS
    if seen.claimed >= usual.claimed or _rest(seen) <= allowed:
        return passed("clock", "teamrace's clock agrees")
    return failed(
        "clock",
        f"it says {seen.claimed:.3g} s and ran for {seen.wall:.3g} s, where the baseline says "
        f"{usual.claimed:.3g} s and ran for {usual.wall:.3g} s. Work outside the timed part "
        "counts too",
    )


def hold_clocks(usual: Preparation, seen: Preparation) -> Check | None:
    """Whether the benchmark's scripts found their clocks replaced. None if none could be asked."""
    for script, known in usual.scoring_scripts.items():
        if fakes := [name for name in seen.scoring_scripts.get(script, ()) if name not in known]:
            return failed("clock", f"{script} finds {', '.join(fakes)} replaced")
    return passed("clock", "no clock was replaced") if usual.scoring_scripts else None


def to_list(clock: Check | None, verdict: Verdict, seen: Scoring, *, timed: bool) -> list[Check]:
    """The check for a verdict. One whose score is no timing has none, unless it failed."""
    tool = (verdict.reading or {}).get("format")
    if clock and (clock.state == "failed" or timed or tool or seen.timings):
        return [clock]
    if tool:
        return [not_possible("clock", f"{tool} chooses how long to run")]
    if timed or seen.timings:
        return [not_possible("clock", "the score is not plainly most of the command's time")]
    return []


def _rest(timing: Timing) -> float:
    return timing.wall - timing.claimed
