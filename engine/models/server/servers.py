"""Which server a request goes to, and when it is tried again. Failed attempts cost no budget."""

import asyncio
import contextlib
import itertools
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from teamrace.engine.models.protocol import RequestFailedError, Speaker
from teamrace.engine.models.server.faults import RefusedRequestError, ServerFaultError
from teamrace.engine.models.server.group import Group, Visit
from teamrace.engine.record import events
from teamrace.verifiers.common.errors import UserError

FIRST_DELAY, LONGEST_DELAY = 0.25, 30
DOWN_AFTER, RESTING_SECONDS = 2, 30
"""After this many failures in a row, no agent is sent to a server for this long."""
OUTAGE_SECONDS = 1
"""When every server has failed for this long, the run's clock stops."""
REQUEST_TRIES = 5
"""How often a request is tried if it fails while others succeed."""
OPTIONAL_TRIES = 3
"""How often a request is tried if the run can do without it."""

Result = TypeVar("Result")


class Server:
    def __init__(self, url: str) -> None:
        self.url = url
        self.group = Group()
        self.agents = self.in_flight = self.failures = 0
        self.has_answered = self.is_reported = False
        self._failed_at = 0.0
        self._most = math.inf
        """Requests at once. It halves when the server is busy, and creeps back up."""
        self._freed = asyncio.Condition()

    @property
    def is_down(self) -> bool:
        return self.failures >= DOWN_AFTER and time.monotonic() - self._failed_at < RESTING_SECONDS

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        async with self._freed:
            await self._freed.wait_for(lambda: self.in_flight + 1 <= self._most)
            self.in_flight += 1
        try:
            yield
        except ServerFaultError as fault:
            if fault.kind in ("busy", "slow"):
                self._most = max(1, min(self._most, self.in_flight) / 2)
            if fault.kind not in ("busy", "refused"):
                self.failures, self._failed_at = self.failures + 1, time.monotonic()
            raise
        else:
            self.failures, self.has_answered = 0, True
            self._most += 1 / self._most
        finally:
            self.in_flight -= 1
            async with self._freed:
                self._freed.notify_all()


class Servers:
    def __init__(self, urls: Sequence[str], patience: float, emit: events.Emit) -> None:
        self._servers = [Server(url) for url in urls]
        self._patience = patience
        self._emit = emit
        self._homes: dict[Speaker, Server] = {}
        self._failing_since: float | None = None
        self._is_paused = False
        self._answers = 0

    def settle(self, speaker: Speaker) -> None:
        """A new transcript has no cache to lose, so it may move to a server that has come back."""
        home = self._homes.get(speaker.original)
        emptiest = self._emptiest()
        if not home or (home.agents > emptiest.agents + 1 and not speaker.is_copy):
            self._move(speaker.original, emptiest)

    def forget(self, speaker: Speaker) -> None:
        """The agent's transcript has ended."""
        for server in self._servers:
            server.group.forget(speaker)

    def crowded(self) -> list[str]:
        """The URLs of the servers at which agents take turns in groups."""
        return [server.url for server in self._servers if server.group.size.limit]

    def note_progress(self) -> None:
        self._failing_since = None

    async def send(
        self,
        speaker: Speaker,
        attempt: Callable[[str, int, Visit], Awaitable[Result]],
        *,
        is_optional: bool = False,
    ) -> Result:
        """`attempt` gets a URL, how many tries have failed, and where to note what it sees."""
        answers_before, own_failures = self._answers, 0
        for tries in itertools.count():
            server = self._choose(speaker, tries)
            try:
                async with server.group.visit(speaker) as visit, server.place():
                    result = await attempt(server.url, tries, visit)
                break
            except ServerFaultError as fault:
                if is_optional:
                    await _wait_briefly(server, fault, tries)
                    continue
                own_failures += fault.kind == "failed"
                if not tries:
                    answers_before = self._answers
                is_own = own_failures >= REQUEST_TRIES and self._answers > answers_before
                if is_own or (fault.kind == "refused" and server.has_answered):
                    kind = RequestFailedError if is_own else RefusedRequestError
                    raise kind(f"{server.url} fails on its request: {fault}") from None
                await self._after_fault(server, fault, tries)
        await self._after_answer(speaker, server)
        return result

    def _choose(self, speaker: Speaker, tries: int) -> Server:
        if all(server.is_down for server in self._servers):
            return self._servers[tries % len(self._servers)]
        if self._homes[speaker].is_down:
            self._move(speaker, self._emptiest())
        return self._homes[speaker]

    def _emptiest(self) -> Server:
        return min(self._servers, key=lambda server: (server.is_down, server.agents))

    def _move(self, speaker: Speaker, server: Server) -> None:
        if home := self._homes.get(speaker):
            home.agents -= 1
        self._homes[speaker] = server
        server.agents += 1

    async def _after_fault(self, server: Server, fault: ServerFaultError, tries: int) -> None:
        if fault.kind == "refused":
            fix = "Check that the model takes tools. A config's [request] table changes fields."
            raise UserError(f"The server at {server.url} refused: {fault}.", fix)
        self._failing_since = self._failing_since or time.monotonic()
        failing_for = time.monotonic() - self._failing_since
        if failing_for >= self._patience:
            raise UserError(f"The server at {server.url} keeps failing: {fault}.", "Check its log.")
        if not server.is_reported:
            server.is_reported = True
            await self._emit(events.Notice(text=f"{server.url} failed ({fault}). Trying again."))
        if server.is_down and not all(each.is_down for each in self._servers):
            return
        # Spread out, or all agents would come back at once and fail together again.
        delay = min(LONGEST_DELAY, FIRST_DELAY * 2 ** min(tries, 20)) * random.uniform(0.75, 1.25)
        delay = min(max(delay, fault.wait), self._patience - failing_for)
        is_idle = not any(each.in_flight for each in self._servers)
        if failing_for + delay > OUTAGE_SECONDS and is_idle and not self._is_paused:
            self._is_paused = True
            text = f"No server answers ({fault}). Nothing is charged while it is tried again."
            await self._emit(events.Paused(cause="server", text=text))
        await asyncio.sleep(delay)

    async def _after_answer(self, speaker: Speaker, server: Server) -> None:
        self._answers += 1
        self.note_progress()
        self._move(speaker, server)
        if self._is_paused:
            self._is_paused = False
            await self._emit(events.Continued(cause="server"))
        if server.is_reported:
            server.is_reported = False
            await self._emit(events.Notice(text=f"{server.url} answers again."))


async def _wait_briefly(server: Server, fault: ServerFaultError, tries: int) -> None:
    """Give up on an optional request, or wait to try it again. The run is not paused for it."""
    if fault.kind in ("refused", "slow") or tries + 1 >= OPTIONAL_TRIES:
        raise RequestFailedError(f"{server.url} fails on its request: {fault}") from None
    await asyncio.sleep(min(LONGEST_DELAY, max(fault.wait, FIRST_DELAY * 2**tries)))
