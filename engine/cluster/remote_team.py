"""A stand-in for a team on a node. If the node is lost, the team starts again on another."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from teamrace.engine.agents.gate import Orders
from teamrace.engine.cluster.worker import NodeLostError, Worker
from teamrace.verifiers.errors import UserError

_LEAVE_SECONDS, _SETTLE_SECONDS = 2, 1


class RemoteTeam:
    def __init__(
        self, number: int, orders: Orders, find_seat: Callable[[], Awaitable[tuple[Worker, int]]]
    ) -> None:
        self._number = number
        self._orders = orders
        self._find_seat = find_seat
        self._seated: tuple[Worker, int] | None = None

    async def run(self) -> None:
        while True:
            worker, seat = await self._find_seat()
            try:
                await worker.ask("seat", seat, self._number, self._orders)
                self._seated = worker, seat
                worker.tell("direct", seat, self._orders, [])  # They may have changed meanwhile.
                await worker.ask("race", seat)
                return
            except NodeLostError:
                pass
            finally:
                self._seated = None
                worker.unseat(seat)
                with contextlib.suppress(NodeLostError, TimeoutError):
                    await asyncio.wait_for(worker.ask("leave", seat), _LEAVE_SECONDS)
            await asyncio.sleep(_SETTLE_SECONDS)

    def direct(self, orders: Orders, at_work: list[int]) -> None:
        self._orders = orders
        if self._seated:
            self._seated[0].tell("direct", self._seated[1], orders, at_work)

    async def hint(self, title: str, body: str) -> None:
        with contextlib.suppress(NodeLostError):
            if self._seated:
                await self._seated[0].ask("hint", self._seated[1], title, body)
                return
        raise UserError(f"Team {self._number} is waiting for a node.", "Try again later.")
