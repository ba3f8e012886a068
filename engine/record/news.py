"""What is worth telling someone who is not watching a run.

The words are teamrace's own. Nothing that an agent or a scorer wrote is sent anywhere.
"""

import math

from teamrace.engine.record.events import PauseCause
from teamrace.engine.record.state import RunState

BEST_SECONDS = 600
"""New bests are told at most this often. Of those that come meanwhile, only the last is told."""

_PAUSES: dict[PauseCause, str] = {
    "disk": "The run is paused, because the disk is full.",
    "verifier": "The run is paused, because its scorer needs attention.",
    "server": "The run is paused, because the model's server does not answer.",
}


class NewsWatch:
    """It tells what has changed since the state that it was made with."""

    def __init__(self, state: RunState) -> None:
        self._has_ended = state.ended
        self._pauses = set(state.pauses)
        self._best_seq = state.best.seq if state.best else 0
        self._best_told_at = -math.inf

    def look(self, state: RunState, now: float) -> list[str]:
        """Return a few sentences for each piece of news. `now` is in seconds, on any clock."""
        had_ended = self._has_ended
        self._has_ended = state.ended
        if state.ended:
            return [] if had_ended else [_ending(state)]
        news = [text for cause, text in _PAUSES.items() if cause in {*state.pauses} - self._pauses]
        self._pauses = set(state.pauses)
        is_new = state.best and state.best.seq > self._best_seq and not state.is_grading
        if state.best and is_new and now - self._best_told_at >= BEST_SECONDS:
            self._best_seq = state.best.seq
            self._best_told_at = now
            news.append(f"There is a new best: {_best(state)}.")
        return news


def _ending(state: RunState) -> str:
    openings = {
        "finished": f"The run has finished. {state.reason}",
        "stopped": "The run was stopped.",
        "failed": "The run has failed, and can be resumed.",
    }
    best = f"The best is {_best(state)}." if state.best else "It has no result."
    return f"{openings[state.status]} {best}"


def _best(state: RunState) -> str:
    assert state.best
    text = f"{state.best.score:.6g}"
    if state.best.team:
        text += f" by team {state.best.team}"
    if state.baseline_score is not None:
        text += f", from {state.baseline_score:.6g} at the start"
    if state.board.is_accused(state.best):
        text += ", but the review accuses it of cheating"
    return text
