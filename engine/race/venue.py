"""Where teams race: on this machine's `Host`, or on a `Cluster`."""

from typing import Protocol

from teamrace.engine.agents.gate import Orders
from teamrace.engine.agents.judge import Judge
from teamrace.engine.agents.ledger import Ledger
from teamrace.engine.models.protocol import ModelInfo
from teamrace.tasks.ready import ReadyTask


class Racer(Protocol):
    """A `Team`, or a stand-in for one on another machine."""

    async def run(self) -> None: ...

    def direct(self, orders: Orders, at_work: list[int]) -> None: ...

    async def hint(self, title: str, body: str) -> None: ...


class Venue(Protocol):
    infos: dict[str, ModelInfo]

    async def set_task(self, ready: ReadyTask, head_start: bytes) -> Judge: ...

    def new_team(self, number: int, ledger: Ledger, orders: Orders) -> Racer: ...
