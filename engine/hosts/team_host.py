"""Where teams race: on this machine's `LocalHost`, or on a `Cluster`."""

from typing import Protocol

from teamrace.engine.agents.copies import CopyRequest
from teamrace.engine.models.protocol import Brief, ModelInfo, Reply, Request
from teamrace.engine.record.events import TaskFacts
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.teams.pause import TeamControl
from teamrace.engine.teams.team_store import TeamStore
from teamrace.tasks.preparing.ready_task import ReadyTask


class TeamHandle(Protocol):
    """A `Team`, or a stand-in for one on another machine."""

    async def run(self) -> None: ...

    def direct(self, control: TeamControl, at_work: list[int]) -> None: ...

    async def hint(self, title: str, body: str, to: int | None) -> None: ...


class TeamHost(Protocol):
    infos: dict[str, ModelInfo]

    async def set_task(self, ready: ReadyTask, facts: TaskFacts) -> Judge: ...

    async def ask_model(self, brief: Brief, request: Request) -> Reply:
        """One request to the run's own model, outside any team."""
        ...

    async def ask_copy(self, team: int, request: CopyRequest) -> Reply:
        """Ask a copy of one of that team's agents, where the agent's cache is."""
        ...

    def new_team(self, number: int, store: TeamStore, control: TeamControl) -> TeamHandle: ...
