"""Which round a run is in."""

from teamrace.engine.record.state import RunState


def round_words(state: RunState) -> str:
    """They are empty for a run of one round. Arms may differ, so the furthest one is named."""
    number = state.round_marks[-1].number if state.round_marks else 1
    planned = max(team.spec.rounds for team in state.teams)
    if number > planned:
        return f"round {number}"
    return f"round {number} of {planned}" if planned > 1 else ""
