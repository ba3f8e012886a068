"""Connect to a broker, and name a run's topics on it."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Iterable

import aiomqtt

from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.verifiers.common.errors import UserError

TIMEOUT = 3
RETRY_SECONDS = 1
_SENDING_SECONDS = 0.002

_quiet = logging.getLogger(__name__)
_quiet.disabled = True  # Its failures also arrive as exceptions.


def connect(broker: BrokerAddress) -> aiomqtt.Client:
    return aiomqtt.Client(
        broker.host,
        broker.port,
        username=broker.username,
        password=broker.password,
        tls_context=ssl.create_default_context() if broker.tls else None,
        timeout=TIMEOUT,
        logger=_quiet,
        max_queued_incoming_messages=10_000,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )


async def publish_all(client: aiomqtt.Client, messages: Iterable[tuple[str, str]]) -> None:
    """Send each topic's payload. After this, the client's own `publish` cannot be used.

    That one waits for each message with a task and a timer, which costs more than an agent's turn.
    So the messages go straight to the paho client within it.
    """
    paho = client._client
    paho.on_publish = None
    for name, payload in messages:
        if code := paho.publish(name, payload).rc:
            raise aiomqtt.MqttCodeError(code, "Could not publish message")
    try:
        async with asyncio.timeout(TIMEOUT):
            while paho.want_write():
                await asyncio.sleep(_SENDING_SECONDS)
    except TimeoutError:
        raise aiomqtt.MqttError("The broker takes no messages") from None


def unreachable(broker: BrokerAddress, error: Exception) -> UserError:
    return UserError(
        f"Cannot connect to the broker at {broker}: {error}.",
        "Start it, check its address and password, or leave out --broker for the built-in one.",
    )


async def require_broker(broker: BrokerAddress) -> None:
    try:
        async with connect(broker):
            await asyncio.sleep(0)
    except aiomqtt.MqttError as error:
        raise unreachable(broker, error) from None


def topic(run_id: str, *parts: object) -> str:
    return "/".join(["teamrace", run_id, *map(str, parts)])
