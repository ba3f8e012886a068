"""What a user is told on coming back to a run."""

from teamrace.engine.units import counted, format_duration
from teamrace.engine.viewing.last_visit import Visit
from teamrace.tui import wording

_MOST_NAMED = 8


def changes_since(before: Visit, now: Visit) -> str:
    """It is empty if no agent has taken a turn meanwhile."""
    if now.turns <= before.turns:
        return ""
    digits = wording.digits_for([before.best, now.best])
    was, best = wording.score(before.best, digits), wording.score(now.best, digits)
    lines = [f"The best is still {best}." if now.best is not None else "There is still no best."]
    if now.best != before.best:
        lines = [
            f"The best went from {was} to {best}."
            if before.best is not None
            else f"The best is {best}."
        ]
    if now.leader and now.leader != before.leader:
        lines.append(f"Team {now.leader} took the lead.")
    pairs = enumerate(zip(before.team_bests, now.team_bests, strict=False), start=1)
    if improved := [str(number) for number, (old, new) in pairs if old != new]:
        named = f"{'Teams' if improved[1:] else 'Team'} {', '.join(improved)}"
        lines.append(
            f"{named if len(improved) <= _MOST_NAMED else f'{len(improved)} teams'} improved."
        )
    lines.append(
        f"In {format_duration(max(1, now.raced - before.raced))} there were "
        f"{counted(now.turns - before.turns, 'turn')}, {counted(now.posts - before.posts, 'post')} "
        f"and {counted(now.submissions - before.submissions, 'submission')}."
    )
    return " ".join(lines)
