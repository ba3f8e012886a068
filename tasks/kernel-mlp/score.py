"""The kernel tasks share their scorer."""

from speed_up import score

__all__ = ["score"]
