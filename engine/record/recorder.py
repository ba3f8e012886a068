"""Number each event, store it, fold it, and only then tell others of it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence

from teamrace.engine.record import events
from teamrace.engine.record.clock import Clock
from teamrace.engine.record.disk import Disk
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.record.fold import fold
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.state import RunState
from teamrace.verifiers.common.errors import is_disk_full

SNAPSHOT_EVERY = 5000
RETRY_SECONDS = 0.5

Listener = Callable[[RunState, AnyEvent], None]
Publish = Callable[[AnyEvent, str], None]

_logger = logging.getLogger(__name__)


def stamped(batch: Sequence[AnyEvent], after: int, elapsed: float) -> list[AnyEvent]:
    stamp = {"time": time.time(), "elapsed": round(elapsed, 3)}
    return [e.model_copy(update=stamp | {"seq": seq}) for seq, e in enumerate(batch, after + 1)]


class Recorder:
    def __init__(self, log: EventLog, state: RunState, disk: Disk, publish: Publish) -> None:
        self.log = log
        self.state = state
        self.disk = disk
        self.clock = Clock(state.raced)
        self.listeners: list[Listener] = []
        self._publish = publish
        self._in_order = asyncio.Lock()
        self._sequels: list[AnyEvent] = []
        self._snapshot_seq = state.seq

    async def emit(self, *batch: AnyEvent) -> int:
        """Store all or none, and return the last `seq`. On a full disk it waits for room."""
        async with self._in_order:
            await self._store_sequels()  # A cancelled caller may have left some.
            await self._store_when_there_is_room(batch)
            seq = self.state.seq
            await self._store_sequels()
        await asyncio.sleep(0)  # An agent that never waits must not hold up the others.
        return seq

    def follow_with(self, event: AnyEvent) -> None:
        """For a listener: store this before any agent can take another step."""
        self._sequels.append(event)

    def end(self, event: events.RunEnded) -> None:
        """It never waits. If the disk has no room for the event, an empty file stands for it."""
        self.disk.spend_reserve()
        if not self._store([event]):
            self.disk.mark_ending(event.status)
        self._save_snapshot()

    def announce(self) -> None:
        """Tell of the events that were stored for this engine before it started."""
        for event in self.log.events(after=self.state.engine_seq - 1):
            self._tell(event, event.model_dump_json())

    def pause_for_disk(self) -> None:
        if "disk" not in self.state.pauses:
            text = f"The disk of {self.disk.folder} is full. The run goes on once there is room."
            _logger.warning(text)
            self.disk.spend_reserve()
            self._store([events.Paused(cause="disk", text=text)])

    async def _store_sequels(self) -> None:
        while self._sequels:
            await self._store_when_there_is_room(self._sequels[:1])
            del self._sequels[0]

    async def _store_when_there_is_room(self, batch: Sequence[AnyEvent]) -> None:
        while not self._store(batch):
            self.pause_for_disk()
            await asyncio.sleep(RETRY_SECONDS)

    def _store(self, batch: Sequence[AnyEvent]) -> bool:
        batch = stamped(batch, self.state.seq, self.clock.read())
        try:
            texts = self.log.append(batch)
        except OSError as error:
            if not is_disk_full(error):
                raise
            self.clock.running = False
            return False
        for event, text in zip(batch, texts, strict=True):
            fold(self.state, event)
            self._tell(event, text)
        self.clock.running = self.state.clock_runs
        if self.state.seq - self._snapshot_seq >= SNAPSHOT_EVERY:
            self._save_snapshot()
        return True

    def _tell(self, event: AnyEvent, text: str) -> None:
        self._publish(event, text)
        for listener in self.listeners:
            listener(self.state, event)

    def _save_snapshot(self) -> None:
        self._snapshot_seq = self.state.seq
        with contextlib.suppress(OSError):  # It only saves time.
            self.log.save_snapshot(self.state)
