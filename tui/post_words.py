"""Who read which post, and what they gained. The log shows that order, and not a cause."""

from teamrace.engine.record.state import PostUsed, TeamState
from teamrace.tui import wording

_LEAST_DIGITS = 4


def last_post_used(team: TeamState) -> PostUsed | None:
    return next((step.after_post for step in reversed(team.history) if step.after_post), None)


def who_read(used: PostUsed) -> str:
    return f"a{used.agent} read post {used.post}"


def read_and_gained(used: PostUsed, width: int = 200) -> str:
    """As in "a2 read post 1, and went from 2.288 to 2.62". It is shorter where it would not fit."""
    digits = wording.digits_for([used.before, used.after], _LEAST_DIGITS)
    after = wording.score(used.after, digits)
    if used.before is None:
        return f"{who_read(used)}, and scored {after}"
    before = wording.score(used.before, digits)
    whole = f"{who_read(used)}, and went from {before} to {after}"
    return whole if len(whole) <= width else f"{who_read(used)}: {before} → {after}"
