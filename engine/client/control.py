"""Give a command to the engine of a run's folder."""

import asyncio
import contextlib
import os
import signal

import aiomqtt

from teamrace.engine.bus.commands import Command, Receipt, send
from teamrace.engine.record.run_folder import RunFolder
from teamrace.verifiers.common.errors import UserError

_POLL_SECONDS = 0.05
_COMMAND_SECONDS, _SIGNAL_SECONDS = 1.5, 15


async def command_run(folder: RunFolder, command: Command) -> Receipt:
    if not (folder.engine_alive() and (contact := folder.contact())):
        raise UserError("The run takes no commands now.", "It must be running, and be yours.")
    try:
        return await send(contact.broker, contact.run_id, contact.token, command)
    except aiomqtt.MqttError as error:
        raise UserError(f"The run's broker is down: {error}.", "Try again.") from None


async def stop_run(folder: RunFolder) -> None:
    """Return once its engine has exited."""
    with contextlib.suppress(TimeoutError, OSError), contextlib.ExitStack() as undo:
        async with asyncio.timeout(_SIGNAL_SECONDS):
            undo.callback(folder.stop_request.unlink, missing_ok=True)
            while folder.engine_alive() and not folder.contact():
                folder.stop_request.touch()  # It is starting, ending or being combined.
                await asyncio.sleep(_POLL_SECONDS)
    if contact := folder.contact():
        try:
            await asyncio.wait_for(command_run(folder, Command(command="stop")), _COMMAND_SECONDS)
        except (UserError, TimeoutError):  # The broker is down, or the process is stopped.
            for number in (signal.SIGTERM, signal.SIGCONT) if folder.engine_alive() else ():
                with contextlib.suppress(OSError):
                    os.kill(contact.pid, number)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(_exited(folder), _SIGNAL_SECONDS)
    if folder.engine_alive():
        fix = f"Run `kill -9 {contact.pid}`." if contact else "Only the user who started it can."
        raise UserError(f"The engine of {folder.handle} did not stop.", fix)


async def _exited(folder: RunFolder) -> None:
    while folder.engine_alive():
        await asyncio.sleep(_POLL_SECONDS)
