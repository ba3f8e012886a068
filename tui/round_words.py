"""Words for rounds, and for where a run came from."""

from teamrace.engine.record.events import Parent
from teamrace.engine.record.state import RunState


def round_words(state: RunState) -> str:
    """They are empty for a run of one round. Arms may differ, so the furthest one is named."""
    number = state.round_marks[-1].number if state.round_marks else 1
    planned = max(team.spec.rounds for team in state.teams)
    if number > planned:
        return f"round {number}"
    return f"round {number} of {planned}" if planned > 1 else ""


def source_words(parent: Parent) -> str:
    """What a run started from, as in "team 2's best in labs-0412"."""
    if parent.submission:
        return f"submission {parent.submission} of team {parent.team} in {parent.run}"
    if parent.team:
        return f"team {parent.team}'s best in {parent.run}"
    return f"the best of {parent.run}"
