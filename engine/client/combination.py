"""What came of combining a run, for a person or a program."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from teamrace.engine.combining import change_words
from teamrace.engine.record import results
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.combine_events import Commit, LeftOut
from teamrace.verifiers.comparison import Gain

Setback = Literal["time", "stopped", "worse", "invalid", "unseen"]

_SETBACKS: dict[Setback, str] = {
    "time": "The time ran out before anything better was found",
    "stopped": "It was asked to stop",
    "worse": "Measured afresh, the union was worse than the winner",
    "invalid": "Measured afresh, the union failed the checks",
    "unseen": "The union lost its gain on the unseen benchmark",
}


@dataclass(frozen=True)
class Combination:
    """A run's result after combining. If nothing came of that, it is the winner."""

    score: float
    gain: Gain | None
    """Over the untouched repository."""
    file: Path
    """The patch, exactly as it was scored."""
    changes: list[Commit]
    """Those that were kept, in the order of their commits. It is empty if this is the winner."""
    left_out: list[LeftOut]
    over_winner: Gain | None
    """None unless it is clearly better than the winner."""
    is_complete: bool
    """False if the time ran out, or it was stopped. Combining again goes on from there."""
    setback: Setback | None = None
    """Why this attempt gave no new result."""

    def as_json(self) -> dict[str, Any]:
        """The result, as `teamrace combine --json` prints it."""
        shares = change_words.shares(self.changes)
        return {
            "score": self.score,
            "gain": self.gain and self.gain.model_dump(),
            "file": str(self.file),
            "changes": [
                change.model_dump(mode="json", include={"places", "words", "gain"})
                | {"share": share}
                for change, share in zip(self.changes, shares, strict=True)
            ],
            "left_out": [each.model_dump(mode="json") for each in self.left_out],
            "over_winner": self.over_winner and self.over_winner.model_dump(),
            "complete": self.is_complete,
            "setback": self.setback,
        }

    def lines(self) -> list[str]:
        """The result, for a reader."""
        lines = []
        if self.setback:
            lines.append(f"{_SETBACKS[self.setback]}, so the run's result is as it was.")
        if self.setback == "worse":
            lines.append("If the machine was busy, combine again. That measures it once more.")
        lines.append(f"Score: {self.score:.6g}")
        if self.gain:
            lines.append(f"Against the baseline, measured afresh: {self.gain}.")
        if self.over_winner:
            lines.append(f"Against the winner: {self.over_winner}.")
        elif self.changes:
            lines.append("It is as good as the winner, and not clearly better.")
        if self.changes:
            lines.append("Kept:")
        for change, share in zip(self.changes, change_words.shares(self.changes), strict=True):
            names = change_words.some_of([change_words.where(each) for each in change.places])
            author = change_words.whose(change.places)
            lines.append(f"  {names}, from {author}: {share:.0%} of the gain.")
        if self.left_out:
            lines.append("Left out:")
        lines += [f"  {change_words.why_left_out(each)}" for each in self.left_out]
        return lines


def combination_of(folder: RunFolder, state: RunState, setback: Setback | None) -> Combination:
    result = results.best_of(folder, state)
    combined = results.combined_event(folder, result)
    return Combination(
        score=result.score,
        gain=result.gain,
        file=folder.path / result.file,
        changes=combined.commits if combined else [],
        left_out=combined.left_out if combined else [],
        over_winner=combined.over_winner if combined else None,
        is_complete=setback not in ("time", "stopped") and (not combined or combined.is_complete),
        setback=setback,
    )
