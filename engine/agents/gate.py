"""What the run asks of a team while it races."""

import asyncio

from teamrace.engine.frozen import Frozen
from teamrace.engine.teams import TeamSpec


class Orders(Frozen):
    spec: TeamSpec
    paused: bool = False
    steps: int = 0
    """Each rise lets every paused agent take one turn."""


class Gate:
    """Agents pass it before each turn."""

    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self._steps_taken: dict[int, int] = dict.fromkeys(
            range(1, orders.spec.size + 1), orders.steps
        )
        self._changed = asyncio.Event()

    def change(self, orders: Orders) -> None:
        self.orders = orders
        self._changed.set()
        self._changed = asyncio.Event()

    def is_open(self, agent: int) -> bool:
        return not self.orders.paused or self._steps_taken[agent] < self.orders.steps

    async def opened(self, agent: int) -> None:
        while not self.is_open(agent):
            await self._changed.wait()

    def go_through(self, agent: int) -> None:
        self._steps_taken[agent] = self.orders.steps
