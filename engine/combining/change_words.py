"""Changes and their gains in words, for a terminal, a commit or a pull request."""

import math
from collections.abc import Callable, Sequence

from teamrace.engine.scoring.combine_events import Commit, LeftOut, Omission, Place
from teamrace.verifiers.comparison import Gain

Quote = Callable[[str], str]
"""It makes a name that an agent chose safe for the page that it goes on."""

_MOST_NAMES = 4
_REASONS: dict[Omission, str] = {
    "clash": "it clashes with a change that does better",
    "no_gain": "it gains nothing that can be measured",
    "fails": "the checks fail with it",
    "idle": "the score and the checks do not need it",
    "untried": "the time ran out before it was tried",
}


def where(place: Place, quote: Quote = str) -> str:
    if not place.functions:
        return quote(place.file)
    return f"{some_of([quote(name) for name in place.functions])} in {quote(place.file)}"


def whose(places: Sequence[Place]) -> str:
    names = (f"team {place.team}" if place.team else "the head start" for place in places)
    return some_of(list(dict.fromkeys(names)))


def some_of(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def why_left_out(left: LeftOut, quote: Quote = str) -> str:
    reason = _REASONS[left.why]
    if rival := left.lost_to:
        reason = (
            f"it clashes with {whose([rival])}'s change to {where(rival, quote)}, which is kept"
        )
    return f"{where(left.place, quote)}, from {whose([left.place])}: {reason}."


def briefly(gain: Gain) -> str:
    return f"{gain.value:.2f}×" if gain.is_ratio else f"{gain.value:+.4g}"


def shares(commits: Sequence[Commit]) -> list[float]:
    """Each commit's part of the whole gain. Ratios multiply, so their logarithms are shared out."""
    sizes = [_size(commit.gain) for commit in commits]
    total = sum(sizes)
    return [size / total if total else 1 / len(sizes) for size in sizes]


def _size(gain: Gain | None) -> float:
    if not gain:
        return 0
    return max(0, math.log(gain.value) if gain.is_ratio else gain.value)
