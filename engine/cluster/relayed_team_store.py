"""A `TeamStore` on a node. Only the engine can write the log, so it collects each call."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass
from typing import Any, cast

from teamrace.engine.record import events
from teamrace.engine.record.kept_files import Contents
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.teams.team_store import AgentPast, AgentRecord, Heading, TeamPast

NODE_ITSELF = 0
"""The assignment under which the node itself speaks, as in a model's notices."""

_MOST_SHOWN = 2000


@dataclass(frozen=True)
class Call:
    id: int
    assignment: int
    """One stay of one team on this node. The engine ignores one that it has ended."""
    method: str
    arguments: tuple[Any, ...]


Outcome = tuple[int, Any, BaseException | None]


class Outbox:
    """Collects calls into batches, since one of Ray's calls costs more than storing an event."""

    def __init__(self) -> None:
        self._calls: list[Call] = []
        self._shown: list[events.Live] = []
        self._has_some = asyncio.Event()
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    async def call(self, assignment: int, method: str, *arguments: Any) -> Any:
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._calls.append(Call(number, assignment, method, arguments))
        self._has_some.set()
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    def show(self, live: events.Live) -> None:
        if len(self._shown) < _MOST_SHOWN:
            self._shown.append(live)

    async def collect(self, most_seconds: float) -> tuple[list[Call], list[events.Live]]:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._has_some.wait(), most_seconds)
        self._has_some.clear()
        calls, shown, self._calls, self._shown = self._calls, self._shown, [], []
        return calls, shown

    def settle(self, outcomes: list[Outcome]) -> None:
        for number, result, error in outcomes:
            if (waiting := self._waiting.get(number)) and not waiting.done():
                if error:
                    waiting.set_exception(error)
                else:
                    waiting.set_result(result)


@dataclass(frozen=True)
class RelayedTeamStore:
    outbox: Outbox
    assignment: int

    async def emit(self, *batch: events.AnyEvent) -> int:
        return cast(int, await self.outbox.call(self.assignment, "emit", *batch))

    def show(self, live: events.Live) -> None:
        self.outbox.show(live)

    async def past(self) -> TeamPast:
        return cast(TeamPast, await self.outbox.call(self.assignment, "past"))

    async def agent_past(self, agent: int) -> AgentPast:
        return cast(AgentPast, await self.outbox.call(self.assignment, "agent_past", agent))

    async def agent_record(self, agent: int) -> AgentRecord:
        return cast(AgentRecord, await self.outbox.call(self.assignment, "agent_record", agent))

    async def time(self) -> tuple[float, float | None]:
        return cast(tuple[float, float | None], await self.outbox.call(self.assignment, "time"))

    async def post(self, heading: Heading) -> events.Post:
        return cast(events.Post, await self.outbox.call(self.assignment, "post", heading))

    async def keep(self, file: str, data: bytes) -> None:
        await self.outbox.call(self.assignment, "keep", file, data)

    async def fetch(self, file: str) -> bytes:
        return cast(bytes, await self.outbox.call(self.assignment, "fetch", file))

    async def answer_of(self, candidate: Candidate) -> bytes:
        return cast(bytes, await self.outbox.call(self.assignment, "answer_of", candidate))

    async def files_of(self, candidate: Candidate) -> Contents:
        return cast(Contents, await self.outbox.call(self.assignment, "files_of", candidate))

    async def wait_for_room(self) -> None:
        await self.outbox.call(self.assignment, "wait_for_room")
