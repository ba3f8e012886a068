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
from teamrace.engine.frozen import Frozen
from teamrace.engine.machine.hardware import inspect_machine
from teamrace.engine.models.protocol import Model
from teamrace.engine.models.server.model import open_server
from teamrace.engine.race.run import run_race
from teamrace.engine.record import events
from teamrace.engine.record.recorder import Listener
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState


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
    await run_race(folder, functools.partial(_open_model, folder), stop, listener, launch.broker)


@contextlib.asynccontextmanager
async def _open_model(
    folder: RunFolder, state: RunState, emit: events.Emit, show: events.Show
) -> AsyncIterator[Model]:
    config = state.config
    if state.paths.model is None:
        opening: AbstractAsyncContextManager[Model] = open_server(config, emit)
    else:
        from teamrace.engine.models.files.sources import parse_source
        from teamrace.engine.models.local.layout import lay_out, open_local, read_model

        file = read_model(state.paths.model)
        machine = await asyncio.to_thread(inspect_machine, folder.path)
        layout = lay_out(parse_source(str(config.model)).name, file, config, machine)
        opening = open_local(file, layout, folder.path, emit, show)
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
