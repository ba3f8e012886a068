"""The engine's side of MQTT. Publishing never waits: viewers fill any gap from the log."""

import asyncio
import contextlib
import secrets
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable

import aiomqtt
from pydantic import ValidationError

from teamrace.engine.bus.address import BrokerAddress, topic
from teamrace.engine.bus.client import RETRY_SECONDS, Command, connect, unreachable
from teamrace.engine.children import background, child_process
from teamrace.engine.record.events import AnyEvent, Live, Turn, Writing
from teamrace.verifiers.errors import UserError

MAX_QUEUED = 5000
DRAIN_SECONDS = 2
MERGE_SECONDS = 0.15


class EngineLink:
    def __init__(
        self, broker: BrokerAddress, run_id: str, token: str, on_stop: Callable[[], None]
    ) -> None:
        self.broker = broker
        self._run_id = run_id
        self._token = token
        self._on_stop = on_stop
        self._queue: deque[tuple[str, str]] = deque(maxlen=MAX_QUEUED)
        self._queued, self._sent = asyncio.Event(), asyncio.Event()
        self._writing: defaultdict[tuple[int, int], list[str]] = defaultdict(list)

    def publish(self, event: AnyEvent, text: str) -> None:
        if isinstance(event, Turn):  # It holds the whole text.
            self._writing.pop((event.team, event.agent), None)
        scope = ("run",) if event.team is None else ("team", event.team)
        self._enqueue(topic(self._run_id, *scope, event.type), text)

    def show(self, live: Live) -> None:
        if isinstance(live, Writing):
            self._writing[live.team, live.agent].append(live.text)
        else:
            self._enqueue_live(live)

    async def stay_connected(self, connected: asyncio.Future[None]) -> None:
        while True:
            try:
                async with connect(self.broker) as client, asyncio.TaskGroup() as group:
                    await client.subscribe(topic(self._run_id, "command"))
                    if not connected.done():
                        connected.set_result(None)
                    group.create_task(self._send(client))
                    group.create_task(self._receive(client))
            except* aiomqtt.MqttError as errors:
                if not connected.done():
                    connected.set_exception(unreachable(self.broker, errors.exceptions[0]))
            await asyncio.sleep(RETRY_SECONDS)

    async def merge_writing(self) -> None:
        """A message per token would swamp the broker."""
        while True:
            await asyncio.sleep(MERGE_SECONDS)
            for (team, agent), pieces in self._writing.items():
                self._enqueue_live(Writing(team=team, agent=agent, text="".join(pieces)))
            self._writing.clear()

    async def drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._sent.wait(), DRAIN_SECONDS)

    def _enqueue_live(self, live: Live) -> None:
        self._enqueue(topic(self._run_id, "live", live.type), live.model_dump_json())

    def _enqueue(self, name: str, payload: str) -> None:
        self._queue.append((name, payload))
        self._sent.clear()
        self._queued.set()

    async def _send(self, client: aiomqtt.Client) -> None:
        while True:
            # A publish takes a few turns of the event loop, so one at a time would fall behind.
            while batch := [self._queue.popleft() for _ in range(min(500, len(self._queue)))]:
                await asyncio.gather(*(client.publish(*message) for message in batch))
            self._queued.clear()
            self._sent.set()
            await self._queued.wait()

    async def _receive(self, client: aiomqtt.Client) -> None:
        async for message in client.messages:
            with contextlib.suppress(ValidationError):
                command = Command.model_validate_json(message.payload)
                if secrets.compare_digest(command.token.encode(), self._token.encode()):
                    self._on_stop()


@contextlib.asynccontextmanager
async def open_link(
    url: str | None, run_id: str, token: str, on_stop: Callable[[], None]
) -> AsyncIterator[EngineLink]:
    """Connect to the broker at `url`, or else to an embedded one."""
    source = contextlib.nullcontext(BrokerAddress.parse(url)) if url else embedded_broker()
    async with source as broker:
        link = EngineLink(broker, run_id, token, on_stop)
        connected: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        async with background(link.stay_connected(connected), link.merge_writing()):
            await connected
            yield link
            await link.drain()


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[BrokerAddress]:
    password = secrets.token_urlsafe(24)
    async with child_process("teamrace.engine.bus.broker") as child:
        child.send(password)
        port = await child.receive()
        if not port:
            raise UserError(
                f"The built-in broker did not start: {await child.last_words()}",
                "Pass --broker mqtt://HOST:PORT to use another.",
            )
        yield BrokerAddress(
            host="127.0.0.1", port=int(port), username="teamrace", password=password
        )
