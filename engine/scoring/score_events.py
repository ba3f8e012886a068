"""The events from which the scoreboard is folded."""

from typing import Literal

from teamrace.engine.event_base import AgentEvent, Event, team_folder
from teamrace.engine.frozen import Frozen
from teamrace.verifiers.checks import Check
from teamrace.verifiers.comparison import Gain
from teamrace.verifiers.picture import Picture
from teamrace.verifiers.verdict import Cause, Outcome

Stage = Literal["live", "confirm", "final", "unseen", "rescore", "remeasure"]
Start = Literal["baseline", "head_start"]


class RoundStart(Frozen):
    """The answer with which a round's agents start."""

    team: int | None
    """None for the head start."""
    file: str
    """Relative to the run's folder."""
    score: float


class RoundStarted(Event):
    """These teams start afresh, with new transcripts, new folders and an empty forum."""

    type: Literal["round_started"] = "round_started"
    teams: list[int]
    number: int
    ends_at: float
    """The share of the whole budget that is spent when this round ends."""
    start: RoundStart | None
    """None if nothing is better than what the task itself gives."""
    hint: str = ""


class _AboutAnswer(AgentEvent):
    file: str
    """The stored copy, relative to the team's folder."""
    sha256: str

    @property
    def path(self) -> str:
        """The stored copy, relative to the run's folder."""
        return str(team_folder(self.team) / self.file)


class Submission(_AboutAnswer):
    type: Literal["submission"] = "submission"
    id: int


class VerdictGiven(_AboutAnswer):
    type: Literal["verdict"] = "verdict"
    submission: int
    outcome: Outcome
    valid: bool
    score: float | None
    feedback: str
    summary: str | None = None
    """The feedback in short, if it holds what a command printed."""
    scorer: str
    """The scorer's hash."""
    stage: Stage = "live"
    counts: bool = True
    """False for a score that lost its comparison, awaits one, or is worse than untouched."""
    pending: bool = False
    """Whether another verdict is due: after a comparison, or once the machine has room."""
    cause: Cause | None = None
    """Why it is a failure, if the scorer is not at fault."""
    corrects: int = 0
    """The `seq` of the verdict that made this answer count, if this one replaces it."""
    runs: int = 1
    """How many measurements the score rests on, if it varies."""
    gain: Gain | None = None
    """Over the best that it had to beat, or at the end, over the untouched repository."""
    beside: dict[Start, float | None] = {}
    """At the end, what the race's starting points scored in the same rounds. None if one failed."""
    values: dict[str, float] = {}
    """The other named values that the scoring command printed."""
    values_before: dict[str, float] = {}
    """At the end, those of the untouched repository in the same rounds. Both are then medians."""
    printed: str = ""
    """What the scorer's function printed. Agents never see it."""
    advice: str = ""
    """What its agent was told of a failure."""
    less_protected: bool = False
    checks: tuple[Check, ...] = ()
    """What the answer was put to, beside its score."""
    memory: int = 0
    """The most bytes that a repository's scoring command held."""
    picture: Picture | None = None
    """Only with a score that may be the team's best."""

    @property
    def submitted(self) -> Submission:
        """The submission that it is about."""
        return Submission(
            team=self.team, agent=self.agent, id=self.submission, file=self.file, sha256=self.sha256
        )
