"""A viewer's side: the state of a run, kept current from MQTT and, where that fails, the log."""

import asyncio
import contextlib
from collections.abc import Callable

import aiomqtt
from pydantic import ValidationError

from teamrace.engine.bus.address import topic
from teamrace.engine.bus.client import RETRY_SECONDS, connect
from teamrace.engine.children import background
from teamrace.engine.record.events import LIVE, AnyEvent, ModelStatus, Turn
from teamrace.engine.record.fold import fold
from teamrace.engine.record.log import EventLog
from teamrace.engine.record.run_folder import Contact, RunFolder
from teamrace.engine.record.state import RunState

POLL_SECONDS = 0.5
WRITING_KEPT = 400


class RunFeed:
    def __init__(
        self, folder: RunFolder, listener: Callable[[RunState, AnyEvent], None] | None = None
    ) -> None:
        self.folder = folder
        self.state: RunState | None = None
        self.writing: dict[int, dict[int, str]] = {}
        """By team and agent, the end of each reply that is being written."""
        self.model_status: ModelStatus | None = None
        self.engine_lost = False
        self._listener = listener
        self._news = asyncio.Event()

    async def follow(self) -> None:
        """Return when the run has ended, or its engine is gone."""
        with self.folder.open_log() as log:
            self.state = log.state()
            async with background(self._listen()):
                while True:
                    # Asked first, so that no last event is lost.
                    alive = self.folder.engine_alive()
                    self._news.clear()
                    await self._catch_up(log)
                    ended = bool(self.state and self.state.ended)
                    if ended or not alive:
                        self.engine_lost = not ended
                        self.writing.clear()
                        return
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._news.wait(), POLL_SECONDS)

    async def _catch_up(self, log: EventLog) -> None:
        for event in log.events(after=self.state.seq if self.state else 0):
            self._take(event)
            if event.seq % 100 == 0:
                await asyncio.sleep(0)

    def _take(self, event: AnyEvent) -> None:
        self.state = fold(self.state, event)
        if isinstance(event, Turn):
            self.writing.get(event.team, {}).pop(event.agent, None)
        if self._listener:
            self._listener(self.state, event)

    async def _listen(self) -> None:
        while True:
            while not (contact := self.folder.contact()):
                await asyncio.sleep(0.1)
            with contextlib.suppress(aiomqtt.MqttError):
                await self._subscribe(contact)
            await asyncio.sleep(RETRY_SECONDS)

    async def _subscribe(self, contact: Contact) -> None:
        live_topics = topic(contact.run_id, "live", "+")
        async with connect(contact.broker) as client:
            await client.subscribe(topic(contact.run_id, "#"))
            async for message in client.messages:
                if message.topic.matches(live_topics):
                    self._take_live(message.payload)
                else:
                    # Anyone on a shared broker can publish, so events are taken from the log.
                    self._news.set()

    def _take_live(self, payload: bytes) -> None:
        with contextlib.suppress(ValidationError):
            live = LIVE.validate_json(payload)
            if isinstance(live, ModelStatus):
                self.model_status = live
                return
            texts = self.writing.setdefault(live.team, {})
            texts[live.agent] = (texts.get(live.agent, "") + live.text)[-WRITING_KEPT:]
