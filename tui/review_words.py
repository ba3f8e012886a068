"""What the review accused, in words."""

from teamrace.engine.record.results import author_of
from teamrace.engine.record.state import RunState
from teamrace.engine.units import counted

_MOST_SHOWN = 3


def accusations(state: RunState) -> list[str]:
    """For each accused leader: what became of it, the model's reason, and the lines in question."""
    accused = state.board.accused()
    told = []
    for each in accused[:_MOST_SHOWN]:
        review = state.board.reviews[each.sha256]
        lead = (
            f"The review accuses {each.file}, which scores {each.score:.6g} and is by "
            f"{author_of(state, each)}. So it ranks below the clean patches."
        )
        if state.best and each.file == state.best.file:
            lead = "The review accuses the best patch, and no clean one beat the baseline."
        quotes = ", ".join(f"`{quote}`" for quote in review.quotes)
        told.append(f'{lead} The model says: "{review.reason}" It quotes {quotes}.')
    if more := len(accused[_MOST_SHOWN:]):
        told.append(f"It also accuses the leading patch of {counted(more, 'other team')}.")
    return told
