"""The best that a client can do with llama-server: keep each agent's cache in a file."""

import asyncio
from collections.abc import Awaitable, Callable

import httpx

from teamrace.engine.bench.workload import Workload

CompleteIn = Callable[[int, list[int], int], Awaitable[tuple[list[int], int]]]
"""From a slot, a whole transcript and a length: the reply, and how many tokens were computed."""

_PREFIX_FILE = "prefix"


class SavedSlots:
    """An agent stays in its slot until another needs it. New agents start from a saved prefix."""

    def __init__(
        self, client: httpx.AsyncClient, complete_in: CompleteIn, work: Workload, slots: int
    ) -> None:
        self._client = client
        self._complete_in = complete_in
        self._work = work
        self._room = asyncio.Semaphore(slots)
        self._idle: dict[int, int | None] = dict.fromkeys(range(slots))
        """Each slot that is not in use, with the agent whose cache is still in it."""
        self._saves: dict[int, asyncio.Task[None]] = {}
        self._prefix_lock = asyncio.Lock()
        self._has_prefix = False

    async def complete(self, agent: int, tokens: list[int], length: int) -> tuple[list[int], int]:
        async with self._room:
            slot = min(
                self._idle, key=lambda n: (self._idle[n] != agent, self._idle[n] is not None)
            )
            held = self._idle.pop(slot)
            for_prefix = 0 if held == agent else await self._swap(slot, held, agent)
            reply, computed = await self._complete_in(slot, tokens, length)
            is_done = len(tokens) + length == self._work.length_of(agent)
            self._idle[slot] = None if is_done else agent
        return reply, for_prefix + computed

    async def _swap(self, slot: int, leaving: int | None, agent: int) -> int:
        """Return how many tokens had to be computed for it."""
        if leaving is not None:
            self._saves[leaving] = asyncio.create_task(self._ask(slot, "save", str(leaving)))
            await self._saves[leaving]
        if agent in self._saves:
            await self._saves[agent]
            await self._ask(slot, "restore", str(agent))
            return 0
        async with self._prefix_lock:
            if not self._has_prefix:
                _, computed = await self._complete_in(slot, self._work.shared_tokens(), 1)
                await self._ask(slot, "save", _PREFIX_FILE)
                self._has_prefix = True
                return computed
        await self._ask(slot, "restore", _PREFIX_FILE)
        return 0

    async def _ask(self, slot: int, action: str, file: str) -> None:
        path = f"/slots/{slot}?action={action}"
        (await self._client.post(path, json={"filename": file})).raise_for_status()
