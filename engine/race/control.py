"""Stop a live run."""

import asyncio
import contextlib
import os
import signal

import aiomqtt

from teamrace.engine.bus.client import Command, send
from teamrace.engine.record.run_folder import RunFolder
from teamrace.verifiers.errors import UserError

_POLL_SECONDS = 0.05
_COMMAND_SECONDS, _SIGNAL_SECONDS = 4, 15


async def stop_run(folder: RunFolder) -> None:
    """Return once its engine has exited."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_SIGNAL_SECONDS):
            while folder.engine_alive() and not folder.contact():  # It is starting, or ending.
                await asyncio.sleep(_POLL_SECONDS)
    if contact := folder.contact():
        with contextlib.suppress(aiomqtt.MqttError, TimeoutError):
            async with asyncio.timeout(_COMMAND_SECONDS):
                await send(
                    contact.broker, contact.run_id, Command(command="stop", token=contact.token)
                )
                await _exited(folder)
        if folder.engine_alive():  # The broker is down.
            with contextlib.suppress(TimeoutError, ProcessLookupError):
                os.kill(contact.pid, signal.SIGTERM)
                await asyncio.wait_for(_exited(folder), _SIGNAL_SECONDS)
    if folder.engine_alive():
        fix = f"Run `kill -9 {contact.pid}`." if contact else "Only the user who started it can."
        raise UserError(f"The engine of {folder.handle} did not stop.", fix)


async def _exited(folder: RunFolder) -> None:
    while folder.engine_alive():
        await asyncio.sleep(_POLL_SECONDS)
