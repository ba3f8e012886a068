"""What a person can tell a live run, and how the engine knows that they may."""

import asyncio
import hmac
import secrets
from typing import Literal, Self

from pydantic import ValidationError

from teamrace.engine.bus.client import connect, topic
from teamrace.engine.bus.inquiry import Answered, Inquiry
from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.frozen import Frozen
from teamrace.engine.record.events import Breakpoint
from teamrace.verifiers.common.errors import UserError

Verb = Literal[
    "stop",
    "pause",
    "continue",
    "step",
    "budget",
    "stop_team",
    "hint",
    "break",
    "rescore",
    "shell",
    "retake",
    "ask",
    "next_round",
]

_ANSWER_SECONDS = 4
_INQUIRY_SECONDS = 3600


class Command(Frozen):
    command: Verb
    team: int | None = None
    agent: int | None = None
    title: str = ""
    body: str = ""
    budget: dict[str, str | float] = {}
    breakpoints: list[Breakpoint] = []
    inquiry: Inquiry | None = None

    id: str = ""
    token: str = ""
    signature: str = ""
    """In place of the token, which every viewer on the broker would see."""

    def signed(self, token: str) -> Self:
        unique = self.model_copy(update={"id": secrets.token_hex(8)})
        return unique.model_copy(update={"signature": unique._signature(token)})

    def is_allowed(self, token: str) -> bool:
        given, right = (
            (self.token, token) if self.token else (self.signature, self._signature(token))
        )
        return secrets.compare_digest(given.encode(), right.encode())

    def _signature(self, token: str) -> str:
        text = self.model_dump_json(exclude={"signature"}, exclude_defaults=True)
        return hmac.new(token.encode(), text.encode(), "sha256").hexdigest()


class Receipt(Frozen):
    """The engine's answer to a command that has an `id`."""

    id: str
    error: tuple[str, str] | None = None
    """A cause and a fix."""
    answered: Answered | None = None


async def send(broker: BrokerAddress, run_id: str, token: str, command: Command) -> Receipt:
    """Return once the engine has taken it. Raises aiomqtt.MqttError if the broker is down."""
    command = command.signed(token)
    async with connect(broker) as client:
        await client.subscribe(topic(run_id, "receipt"))
        await client.publish(topic(run_id, "command"), command.model_dump_json(), qos=1)
        try:
            async with asyncio.timeout(_INQUIRY_SECONDS if command.inquiry else _ANSWER_SECONDS):
                async for message in client.messages:
                    if (receipt := _receipt(message.payload)) and receipt.id == command.id:
                        break
        except TimeoutError:
            raise UserError("The engine did not answer.", "Try again.") from None
    assert receipt
    if receipt.error:
        raise UserError(*receipt.error)
    return receipt


def _receipt(payload: bytes) -> Receipt | None:
    try:
        return Receipt.model_validate_json(payload)
    except ValidationError:
        return None
