"""One account of the machine, from which commands, builds and verdicts all draw.

Each running command reports what it uses. When more want a core than there are cores, those of
the best served teams are held, and let go again as the others catch up. A command that sleeps
wants no core, so it is never held. Nor is a verdict's, since it may have timeouts of its own.

Teams are served in rounds. Within a round the oldest command goes first, so that some end early
and their agents go back to the model. Only one that has used far less CPU passes it.
"""

import asyncio
import bisect
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from teamrace.verifiers.sandbox import resources
from teamrace.verifiers.sandbox.accounts import Accounts, FairSlots, Owner, current_owner
from teamrace.verifiers.sandbox.limits import MIB

Hold = Callable[[], AbstractAsyncContextManager[None]]
Kind = Literal["command", "verdict", "chore", "admitted"]
"""A chore is teamrace's own short work. An admitted claim runs within another's turn."""

FRESH_SECONDS = 0.1
"""Every command gets this much CPU at once, which is all that most need."""
STAGE_SECONDS = (FRESH_SECONDS, 5, 50, 500)
"""At each of these amounts of CPU, a command goes behind those that have not reached it."""
MOST_COMMANDS, MOST_JOBS = 256, 512
LONGEST_FREEZE = 5
"""Once timings have frozen other work for this many seconds, it runs for as long."""
HUNG_SECONDS = 15
"""A timing does not wait for a verdict that has slept this long, as a check in a deadlock does."""
MEMORY_RESERVE = 1024 * MIB
_IDLE, _LARGE, _SUPERVISOR_BYTES, _SETTLE_SECONDS = 0.2, 64 * MIB, 12 * MIB, 0.02


class Control(Protocol):
    """The line to a running command's supervisor, whose docstring lists the letters."""

    def say(self, data: bytes) -> None: ...

    def stop(self) -> None: ...

    async def settled(self) -> None: ...


@dataclass(eq=False)
class Claim:
    """One piece of work, from when it asks for a core until it ends."""

    pool: "Pool"
    owner: Owner
    kind: Kind
    is_job: bool = False
    """A background job. It starts only while there is memory to spare for other work."""
    state: Literal["waiting", "running", "held"] = "waiting"
    since: float = field(default_factory=time.monotonic)
    busy_at: float = field(default_factory=time.monotonic)
    cpu: float = 0
    demand: float = 1
    memory: int = 0
    is_evicted: bool = False
    control: Control | None = None
    started: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_hung(self) -> bool:
        is_watched = self.kind == "verdict" and self.state == "running" and self.control is not None
        return is_watched and time.monotonic() - max(self.busy_at, self.since) > HUNG_SECONDS

    def attach(self, control: Control) -> None:
        self.control = control
        if self.state == "held":
            control.say(b"h")
        if self.pool.is_fenced and self.kind != "admitted":
            control.say(b"f")

    def note(self, cpu: float, demand: float, memory: int) -> None:
        self.pool.accounts.charge(self.owner, max(0, cpu - self.cpu))
        self.cpu, self.demand, self.memory = max(cpu, self.cpu), demand, memory
        if demand >= _IDLE:
            self.busy_at = time.monotonic()
        self.pool.share_out_soon()

    def set_state(self, state: Literal["running", "held"]) -> None:
        now = time.monotonic()
        if self.state != "running":
            self.pool.accounts[self.owner.team].waited += now - self.since
        if self.control and state != self.state:
            self.control.say(b"h" if state == "held" else b"g")
        self.state, self.since = state, now
        self.started.set()


class Pool:
    def __init__(
        self, cores: int | None = None, memory: int | None = None, timing_cpus: Sequence[int] = ()
    ) -> None:
        """With `timing_cpus`, a timing gets those to itself. Otherwise it freezes all else."""
        self.cores = cores or resources.cpu_count()
        self.memory = memory or int(0.8 * resources.ram_free())
        self.timing_cpus = list(timing_cpus)
        self.accounts = Accounts()
        self.holds: set[Hold] = set()
        """What else must stand still during a timing, such as a model on the CPU."""
        self.on_freeze: Callable[[bool], None] = lambda is_frozen: None
        """It is told when a timing starts and stops keeping other work from running."""
        self.disk_used: dict[Path, int] = {}
        """The size of each agent's folder, when it was last measured."""
        self._claims: list[Claim] = []
        self._timings = FairSlots(1, self.accounts)
        self._phase: Literal["open", "draining", "timing"] = "open"
        self._drained = asyncio.Event()
        self._is_frozen = False
        self._frozen_seconds = self._thawed_at = 0.0
        self._due: asyncio.TimerHandle | None = None

    @property
    def is_fenced(self) -> bool:
        return self._phase == "timing" and bool(self.timing_cpus)

    def waiting(self, team: int) -> list[int]:
        """The team's agents whose work has no core now."""
        own = [c for c in self._claims if c.owner.team == team and c.state != "running"]
        return sorted({claim.owner.agent for claim in own})

    def use_of(self, team: int) -> tuple[float, float]:
        """The team's seconds of CPU so far, and its seconds of waiting for a core."""
        now, account = time.monotonic(), self.accounts[team]
        own = [c for c in self._claims if c.owner.team == team and c.state != "running"]
        return account.cpu, account.waited + sum(now - claim.since for claim in own)

    @contextlib.asynccontextmanager
    async def claim(self, kind: Kind, *, is_job: bool = False) -> AsyncIterator[Claim]:
        """The block starts when the work has its first turn."""
        claim = Claim(self, current_owner(), kind, is_job)
        self.accounts.wake(claim.owner)
        self._claims.append(claim)
        try:
            self._share_out()
            await claim.started.wait()
            yield claim
        finally:
            claim.control = None
            claim.set_state("running")
            self._claims.remove(claim)
            self._share_out()

    @contextlib.asynccontextmanager
    async def chore(self) -> AsyncIterator[None]:
        """For file work, which reports nothing, and so is charged for its length."""
        async with self.claim("verdict") as claim:
            started = time.monotonic()
            yield
            claim.note(time.monotonic() - started, 0, 0)

    @contextlib.asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Make the machine quiet for one timing. Its commands claim as `admitted`."""
        async with self._timings.taken(), contextlib.AsyncExitStack() as stack:
            if self._frozen_seconds > LONGEST_FREEZE:
                await asyncio.sleep(self._thawed_at + self._frozen_seconds - time.monotonic())
                self._frozen_seconds = 0
            stack.callback(self._reopen)
            if not self.timing_cpus:
                await self._drain()
            self._phase, started = "timing", time.monotonic()
            stack.callback(self._count_freeze, started)
            self._say_to_all(b"f" if self.timing_cpus else b"")
            self._share_out()
            for hold in list(self.holds):
                await stack.enter_async_context(hold())
            for control in [claim.control for claim in self._claims if claim.control]:
                await control.settled()
            yield

    def share_out_soon(self) -> None:
        """Reports come many times a second, so they are acted on together."""
        if not self._due:
            self._due = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._share_out)

    async def _drain(self) -> None:
        """A verdict that hangs reports nothing, so the claims are looked at every second."""
        self._phase = "draining"
        self._share_out()
        while not self._drained.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._drained.wait()
            self._share_out()

    def _count_freeze(self, started: float) -> None:
        self._thawed_at = time.monotonic()
        if self._is_frozen:
            self._frozen_seconds += self._thawed_at - started

    def _reopen(self) -> None:
        self._say_to_all(b"u" if self.is_fenced else b"")
        self._phase = "open"
        self._share_out()

    def _say_to_all(self, letter: bytes) -> None:
        for claim in self._claims if letter else ():
            if claim.control:
                claim.control.say(letter)

    def _share_out(self) -> None:
        if self._due:
            self._due.cancel()
            self._due = None
        for claim in self._claims:
            if claim.kind == "admitted" and claim.state == "waiting":
                claim.set_state("running")
        others = [claim for claim in self._claims if claim.kind != "admitted" and not claim.is_hung]
        freezes = self._phase == "timing" and not self.timing_cpus
        if freezes:
            for claim in others:
                if claim.state == "running":
                    claim.set_state("held")
        else:
            self._deal_cores(others)
        is_judging = any(c.kind != "command" and c.state == "running" for c in others)
        (self._drained.clear if is_judging else self._drained.set)()
        is_frozen = (freezes and bool(others)) or (self._phase == "timing" and bool(self.holds))
        if is_frozen != self._is_frozen:
            self._is_frozen = is_frozen
            self.on_freeze(is_frozen)

    def _deal_cores(self, claims: list[Claim]) -> None:
        def is_fresh(claim: Claim) -> bool:
            return claim.kind != "verdict" and claim.cpu < FRESH_SECONDS

        def rank(claim: Claim) -> tuple[bool, int, bool, int, bool]:
            """Claims that rank alike keep their order, which is that of their age."""
            return (
                claim.kind != "chore",
                rounds[claim.owner.team],
                claim.kind == "command",
                bisect.bisect(STAGE_SECONDS, claim.cpu),
                claim.is_job,
            )

        rounds = self.accounts.rounds(self.cores)
        may_start, may_start_job = self._has_memory()
        running = [claim for claim in self._claims if claim.state == "running"]
        fixed = {c for c in running if c.kind != "command" or c.demand < _IDLE or is_fresh(c)}
        fenced_off = len(self.timing_cpus) if self.is_fenced else 0
        free: float = max(1, self.cores - fenced_off)
        free -= sum(c.demand for c in fixed if not (c.kind == "admitted" and self.is_fenced))
        # One fresh command may always start, so that a quick one never waits for a long verdict.
        has_lane = not any(is_fresh(claim) and claim.demand >= _IDLE for claim in running)
        for claim in sorted((claim for claim in claims if claim not in fixed), key=rank):
            is_new = claim.state == "waiting"
            has_room = may_start_job if claim.is_job else may_start
            if is_new and not (has_room and (claim.kind == "command" or self._phase != "draining")):
                continue
            if free > _IDLE:
                free -= max(_IDLE, claim.demand)
            elif has_lane and is_new and is_fresh(claim):
                has_lane = False
            else:
                if claim.state == "running":
                    claim.set_state("held")
                continue
            claim.set_state("running")

    def _has_memory(self) -> tuple[bool, bool]:
        """Whether a command may start, and a job. With far too little, the greediest ends."""
        begun = [claim for claim in self._claims if claim.state != "waiting"]
        used = sum(claim.memory + _SUPERVISOR_BYTES for claim in begun)
        room = self.memory - used
        if used > _LARGE:
            room = min(room, resources.ram_free() - min(MEMORY_RESERVE, self.memory // 4))
        large = [claim for claim in begun if claim.memory > _LARGE and claim.control]
        if room < 0 and large and not any(claim.is_evicted for claim in begun):
            teams: Counter[int] = Counter()
            for claim in large:
                teams[claim.owner.team] += claim.memory // claim.owner.team_size
            victim = max(large, key=lambda c: (c.kind == "command", teams[c.owner.team], c.memory))
            assert victim.control
            victim.is_evicted = True
            victim.control.stop()
        jobs = sum(claim.is_job for claim in begun)
        return (
            len(begun) == jobs or (room > self.memory // 10 and len(begun) - jobs < MOST_COMMANDS),
            not begun or (room > self.memory // 4 and jobs < MOST_JOBS),
        )
