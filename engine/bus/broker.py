"""The embedded broker's process: on loopback, behind a password, until its stdin closes."""

import asyncio
import logging
import os
import secrets
import sys
from dataclasses import dataclass

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

MAX_BACKLOG_BYTES = 8 * 1024 * 1024


class PasswordPlugin(BaseAuthPlugin):
    @dataclass
    class Config:
        password: str = ""

    async def authenticate(self, *, session: Session) -> bool:
        return secrets.compare_digest(
            (session.password or "").encode(), self.config.password.encode()
        )


class _ImpatientWriter(StreamWriterAdapter):
    """amqtt queues without bound for a subscriber that stalls, so such a one is cut off."""

    async def drain(self) -> None:
        if self._writer.transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self._writer.transport.abort()
        await asyncio.sleep(0)


async def serve(port: str, password: str) -> None:
    broker = Broker(
        {
            "listeners": {"default": {"type": "external"}},
            "plugins": {f"{__name__}.PasswordPlugin": {"password": password}},
        }
    )
    await broker.start()

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await broker.external_connected(
            StreamReaderAdapter(reader), _ImpatientWriter(writer), "default"
        )

    server = await asyncio.start_server(connected, "127.0.0.1", int(port))
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await asyncio.sleep(0.1)  # The run's last events are still on their way to viewers.
    os._exit(0)


if __name__ == "__main__":
    logging.disable()
    asyncio.run(serve(*sys.stdin.readline().split()))
