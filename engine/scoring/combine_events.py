"""The events with which the teams' changes are combined, after a repository's race."""

from typing import Literal

from teamrace.engine.event_base import Event
from teamrace.engine.frozen import Frozen
from teamrace.verifiers.checks import Check
from teamrace.verifiers.comparison import Gain

Question = Literal["passes", "gains", "costs", "size", "share", "final"]
"""What a trial finds out about a patch, beside its rival.

- **passes**: only whether it is valid. It is not compared.
- **gains**: whether it is clearly better.
- **costs**: whether it is clearly worse.
- **size**: about how much better it is, from a few pairs of runs.
- **share**: the same for one commit, with more pairs while no gain shows.
- **final**: whether it is better or worse, and by how much.
"""
Finding = Literal["better", "same", "worse", "invalid"]
Omission = Literal["clash", "no_gain", "fails", "idle", "untried"]


class Level(Frozen):
    """What one side of a comparison scored, with a 95% interval."""

    score: float
    low: float
    high: float
    memory: int = 0
    """The most bytes that the scoring command held."""
    values: dict[str, float] = {}


class Measurement(Frozen):
    before: Level
    after: Level
    gain: Gain
    varies: bool
    checks: tuple[Check, ...] = ()


class Trial(Event):
    """One patch was judged beside another. A search that is resumed does not repeat it."""

    type: Literal["trial"] = "trial"
    scorer: str
    sha256: str
    rival: str
    """The hash of the other patch."""
    question: Question
    finding: Finding
    measurement: Measurement | None = None
    fault: str = ""
    """Why it is invalid."""
    seconds: float


class FilesWatched(Event):
    """The commands were run on a patch, to see which of its files they have no use for."""

    type: Literal["files_watched"] = "files_watched"
    scorer: str
    sha256: str
    idle: list[str]


class Place(Frozen):
    """Where a change is, and whose it is. A head start has no team."""

    file: str
    functions: tuple[str, ...] = ()
    team: int | None = None
    agent: int | None = None


class Words(Frozen):
    """What an agent wrote about its change. The title may be missing."""

    title: str = ""
    text: str = ""
    """It has a line for each paragraph, and for each item of a list."""

    @property
    def paragraphs(self) -> list[str]:
        return [each for each in (self.title, *self.text.split("\n")) if each]


class Commit(Frozen):
    """A kept change, or a few that pass the checks only together."""

    places: list[Place]
    words: Words = Words()
    file: str
    """The patch of this commit and all before it, relative to the run's folder."""
    sha256: str
    gain: Gain | None
    """Over the commit before it."""


class LeftOut(Frozen):
    place: Place
    why: Omission
    lost_to: Place | None = None


class Combined(Event):
    """The best union that was found. Its patch is that of the last commit."""

    type: Literal["combined"] = "combined"
    commits: list[Commit]
    left_out: list[LeftOut]
    sources: list[str]
    """The stored answers that it was made from. The winner's comes first."""
    score: float
    """On the scoreboard's scale."""
    measurement: Measurement
    """Against the untouched repository."""
    over_winner: Gain | None
    """None unless it is clearly better than the winner."""
    is_complete: bool
    """False if the time limit cut the search short."""
