"""A team's only line to its run: what it adds to the record, and what it may read back."""

from typing import Protocol

from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import Brief
from teamrace.engine.record import events
from teamrace.engine.record.kept_files import Contents
from teamrace.engine.record.state import Round, Spent
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.verifiers.verdict import Outcome


class TeamLocation(Frozen):
    """Where a team races, as in `TeamPlaced`."""

    node: str = ""
    disk: str = ""


class Heading(Frozen):
    """A post without its body, which stays in the log."""

    seq: int
    id: int
    agent: int | None
    title: str
    author_best: float | None
    to: int | None = None


class TeamPast(Frozen):
    """What a team has done in its present round."""

    round: Round
    brief: Brief | None
    """None for a team that has not started."""
    at_work: list[int]
    """The agents that have not ended."""
    location: TeamLocation
    posts: list[Heading]
    reads: list[tuple[int, int]]
    """An agent, and a post that it has read."""
    last_submission: int
    board: Scoreboard
    """It has only this team's candidates, and the race's starting points."""
    last_jobs: dict[int, int] = {}
    """The number of each agent's latest background job."""


class AgentPast(Frozen):
    spent: Spent
    turns_before: int
    """How many of its turns were in earlier rounds."""
    last_answer: str | None
    """The file of its latest valid submission."""
    events: list[events.AnyEvent]
    """The agent's own events, from the start of its present transcript."""
    unended_jobs: list[int] = []


class Attempt(Frozen):
    """A submission, with the latest verdict on it that its agent may know."""

    id: int
    file: str
    outcome: Outcome
    score: float | None
    counts: bool
    feedback: str


class JobRecord(Frozen):
    id: int
    command: str
    ending: str | None


class AgentRecord(Frozen):
    """What an agent has done over all its transcripts of this round, oldest first."""

    attempts: list[Attempt]
    jobs: list[JobRecord]
    posts_read: list[int]
    files: list[str]
    """Those that it wrote with a file tool in its latest turns."""
    commands: list[str]
    """Those of its latest turns."""


class TeamStore(Protocol):
    async def emit(self, *batch: events.AnyEvent) -> int:
        """Store all or none, and return the last one's `seq`."""
        ...

    def show(self, live: events.Live) -> None: ...

    async def past(self) -> TeamPast: ...

    async def agent_past(self, agent: int) -> AgentPast: ...

    async def agent_record(self, agent: int) -> AgentRecord: ...

    async def time(self) -> tuple[float, float | None]:
        """The seconds of racing so far, and those at which this round ends."""
        ...

    async def post(self, heading: Heading) -> events.Post: ...

    async def keep(self, file: str, data: bytes) -> None:
        """Store a submission or a posted file, under a name relative to the team's folder."""
        ...

    async def fetch(self, file: str) -> bytes: ...

    async def answer_of(self, candidate: Candidate) -> bytes:
        """Read one of the candidates on the team's scoreboard."""
        ...

    async def files_of(self, candidate: Candidate) -> Contents:
        """Read the files that made such a candidate."""
        ...

    async def wait_for_room(self) -> None:
        """After a write failed on a full disk, pause the run until there is room."""
        ...
