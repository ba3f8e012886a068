"""Number each event, store it, fold it, and only then publish it."""

import asyncio
import time
from collections.abc import Callable

from teamrace.engine.bus.link import EngineLink
from teamrace.engine.record.events import AnyEvent, RunEnded
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.state import RunState, fold

SNAPSHOT_EVERY = 5000

Listener = Callable[[RunState, AnyEvent], None]


class Recorder:
    def __init__(self, log: EventLog, link: EngineLink, listener: Listener | None) -> None:
        self._log = log
        self._link = link
        self._listener = listener
        self._state: RunState | None = None

    async def emit(self, event: AnyEvent) -> None:
        seq = self._state.seq + 1 if self._state else 1
        event = event.model_copy(update={"seq": seq, "time": time.time()})
        text = self._log.append(event)
        self._state = fold(self._state, event)
        if seq % SNAPSHOT_EVERY == 0 or isinstance(event, RunEnded):
            self._log.save_snapshot(self._state)
        self._link.publish(event, text)
        if self._listener:
            self._listener(self._state, event)
        await asyncio.sleep(0)  # An agent that never waits must not hold up the others.
