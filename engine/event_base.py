"""What every event has: its place in the log, and whose it is. Teams and agents count from 1."""

from pathlib import PurePosixPath

from teamrace.engine.frozen import Frozen


class Event(Frozen):
    seq: int = 0
    time: float = 0
    """Seconds since 1970. The recorder sets it, `seq` and `elapsed`."""
    elapsed: float | None = None
    """Seconds of racing so far, without pauses and sleep. Format 1 has none."""
    team: int | None = None
    agent: int | None = None


class TeamEvent(Event):
    team: int


class AgentEvent(TeamEvent):
    agent: int


def team_folder(team: int) -> PurePosixPath:
    """The team's folder within its run's. The files that its events name are relative to it."""
    return PurePosixPath("teams", str(team))
