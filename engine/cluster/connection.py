"""Start or join a Ray cluster."""

import asyncio
import contextlib
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from teamrace.verifiers.errors import UserError


def prepare_environment(address: str) -> None:
    """Ray reads these when it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":  # On any system, this keeps every port on the loopback interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextlib.asynccontextmanager
async def connected(address: str) -> AsyncIterator[None]:
    import ray

    def connect() -> None:
        local: dict[str, Any] = {
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
            "object_store_memory": 1 << 29,
        }
        try:
            host, _, port = address.rpartition(":")
            if port.isdigit() and "://" not in host:  # Ray itself would keep trying for minutes.
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **local if address == "local" else {},
            )
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise UserError(
                f"Cannot use the Ray cluster at {address}: {reason}.",
                "Give the address that `ray start --head` printed, on a machine of that cluster.",
            ) from None

    # A local cluster's processes die with the thread that started them, so that thread is kept.
    loop = asyncio.get_running_loop()
    # Ray prints its warnings on stdout, which is for results alone.
    with ThreadPoolExecutor(1) as thread, contextlib.redirect_stdout(sys.stderr):
        try:
            await loop.run_in_executor(thread, connect)
            yield
        finally:
            await loop.run_in_executor(thread, ray.shutdown)
