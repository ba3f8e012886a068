"""Start the engine of a run whose log is ready: in this process, or in one of its own."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from teamrace.engine.children import python_module
from teamrace.engine.config import RunConfig
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import Model
from teamrace.engine.models.server.model import open_server
from teamrace.engine.race.run import run_race
from teamrace.engine.record import events
from teamrace.engine.record.recorder import Listener
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread


class Launch(Frozen):
    folder: Path
    lock: int
    """Held from before the log is written, so that the run never looks dead while it starts."""
    broker: str | None
    """With the password, which the log does not hold."""


async def run_here(launch: Launch, listener: Listener | None = None) -> None:
    folder, stop = RunFolder(launch.folder), asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    logger = logging.getLogger("teamrace")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.FileHandler(folder.engine_output))
    logging.raiseExceptions = False  # Its disk may be full.
    await run_race(folder, functools.partial(open_model, folder), stop, listener, launch.broker)


@contextlib.asynccontextmanager
async def open_model(
    folder: RunFolder, config: RunConfig, emit: events.Emit, show: events.Show
) -> AsyncIterator[Model]:
    if config.server:
        opening: AbstractAsyncContextManager[Model] = open_server(config, emit)
    else:
        from teamrace.engine.race.local_model import open_located

        opening = await in_thread(lambda: open_located(config, folder, emit, show))
    async with opening as model:
        yield model


def start_detached(launch: Launch) -> RunFolder:
    """Start the engine as a process that outlives this one and its terminal."""
    folder = RunFolder(launch.folder)
    try:
        with folder.engine_output.open("a") as output:
            subprocess.run(
                python_module("teamrace.engine"),
                input=launch.model_dump_json().encode(),  # Not in a file: it may hold a password.
                stdout=output,
                stderr=output,
                pass_fds=[launch.lock],
                start_new_session=True,
                check=True,
            )
    finally:
        os.close(launch.lock)
    return folder
