"""The engine's side of MQTT. Publishing never waits: viewers fill any gap from the log."""

import asyncio
import contextlib
import secrets
from collections import defaultdict, deque
from collections.abc import AsyncIterator

import aiomqtt
from pydantic import ValidationError

from teamrace.engine.bus.client import RETRY_SECONDS, connect, publish_all, topic, unreachable
from teamrace.engine.bus.commands import Command, Receipt
from teamrace.engine.bus.embedded import embedded_broker
from teamrace.engine.bus.inquiry import Answered
from teamrace.engine.bus.questions import Question
from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.record.events import AnyEvent, Live, Turn, Writing
from teamrace.engine.task_groups import background
from teamrace.verifiers.common.errors import UserError

MAX_QUEUED = 2000
DRAIN_SECONDS = 1
MERGE_SECONDS = 0.15


class EngineLink:
    def __init__(self, broker: BrokerAddress, run_id: str) -> None:
        self.broker = broker
        self.token = secrets.token_urlsafe(24)
        self.commands: asyncio.Queue[Command] = asyncio.Queue()
        self.questions: asyncio.Queue[Question] = asyncio.Queue(maxsize=100)
        self._run_id = run_id
        self._signatures: set[str] = set()
        self._queue: deque[tuple[str, str]] = deque(maxlen=MAX_QUEUED)
        self._queued, self._sent = asyncio.Event(), asyncio.Event()
        self._writing: defaultdict[tuple[int, int], list[Writing]] = defaultdict(list)

    def publish(self, event: AnyEvent, text: str) -> None:
        if isinstance(event, Turn):  # It holds the whole text.
            self._writing.pop((event.team, event.agent), None)
        scope = ("run",) if event.team is None else ("team", event.team)
        self._enqueue(topic(self._run_id, *scope, event.type), text)

    def show(self, live: Live) -> None:
        if isinstance(live, Writing):
            self._writing[live.team, live.agent].append(live)
        else:
            self._enqueue_live(live)

    def answer(
        self, command: Command, error: UserError | None = None, answered: Answered | None = None
    ) -> None:
        if command.id:
            fault = (error.cause, error.fix) if error else None
            receipt = Receipt(id=command.id, error=fault, answered=answered)
            self._enqueue(topic(self._run_id, "receipt"), receipt.model_dump_json())

    def reply(self, question: Question, payload: str) -> None:
        self._enqueue(topic(self._run_id, "reply", question.id), payload)

    async def stay_connected(self, connected: asyncio.Future[None]) -> None:
        while True:
            try:
                async with connect(self.broker) as client, asyncio.TaskGroup() as group:
                    for name in ("command", "ask"):
                        await client.subscribe(topic(self._run_id, name))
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
            for pieces in self._writing.values():
                text = "".join(piece.text for piece in pieces)
                self._enqueue_live(pieces[-1].model_copy(update={"text": text}))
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
            while batch := [self._queue.popleft() for _ in range(min(500, len(self._queue)))]:
                await publish_all(client, batch)
            self._queued.clear()
            self._sent.set()
            await self._queued.wait()

    async def _receive(self, client: aiomqtt.Client) -> None:
        async for message in client.messages:
            with contextlib.suppress(ValidationError, asyncio.QueueFull):
                if message.topic.matches(topic(self._run_id, "ask")):
                    self.questions.put_nowait(Question.model_validate_json(message.payload))
                else:
                    self._admit(Command.model_validate_json(message.payload))

    def _admit(self, command: Command) -> None:
        if not command.is_allowed(self.token):
            self.answer(
                command, UserError("That is not this run's token.", "Its engine.json has it.")
            )
        elif (
            command.token or command.signature not in self._signatures
        ):  # A viewer could replay it.
            self._signatures.add(command.signature)
            self.commands.put_nowait(command)


@contextlib.asynccontextmanager
async def open_link(url: str | None, run_id: str) -> AsyncIterator[EngineLink]:
    """Connect to the broker at `url`, or else to an embedded one."""
    source = contextlib.nullcontext(BrokerAddress.parse(url)) if url else embedded_broker()
    async with source as broker:
        link = EngineLink(broker, run_id)
        connected: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        async with background(link.stay_connected(connected), link.merge_writing()):
            await connected
            yield link
            await link.drain()
