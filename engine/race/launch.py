"""Check all that a run needs before its folder exists, then start its engine."""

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

from teamrace.engine.bus.address import BrokerAddress
from teamrace.engine.bus.client import require_broker
from teamrace.engine.children import python_module
from teamrace.engine.config import RunConfig
from teamrace.engine.frozen import Frozen
from teamrace.engine.machine.hardware import Machine, inspect_machine
from teamrace.engine.models.files.presets import default_preset
from teamrace.engine.models.files.sources import Source, parse_source
from teamrace.engine.models.local.layout import lay_out, open_local, read_model
from teamrace.engine.models.protocol import Model
from teamrace.engine.models.server.model import describe_server, open_server
from teamrace.engine.race.run import run_race
from teamrace.engine.record import events
from teamrace.engine.record.recorder import Listener
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tasks.baseline import Baseline, measure_baseline
from teamrace.tasks.catalogue import choose_task
from teamrace.tasks.ready import ReadyTask, make_ready
from teamrace.tasks.snapshots import Tell
from teamrace.verifiers.sandbox.availability import require_sandbox


class Launch(Frozen):
    """A run that passed its checks."""

    config: RunConfig
    folder: Path
    task_copy: Path
    baseline: Baseline
    model_path: Path | None = None
    """None for a server."""


async def check_surroundings(config: RunConfig, out: Path | None) -> RunFolder:
    """All but a local model, which may need a download. Returns where the run will go."""
    folder = RunFolder.choose(out, choose_task(config).name)
    if config.server:
        await describe_server(config)
    if config.broker:
        await require_broker(BrokerAddress.parse(config.broker))
    if config.sandbox:
        await require_sandbox()
    return folder


def try_task(config: RunConfig, tell: Tell) -> tuple[ReadyTask, Baseline]:
    """Install, set up and score what agents start from. It blocks, perhaps for minutes."""
    ready = make_ready(choose_task(config), confined=config.sandbox, tell=tell)
    if ready.task.repository or ready.task.example("starter"):
        tell(f"Scoring the {'untouched repository' if ready.task.repository else 'starter'}.")
    return ready, asyncio.run(measure_baseline(ready))


def model_source(config: RunConfig, machine: Machine) -> Source:
    return parse_source(config.model or default_preset(machine, config.reserve_vram).name)


async def run_here(launch: Launch, listener: Listener | None = None) -> None:
    """Be the engine. The folder must be created and locked."""
    config, folder = launch.config, RunFolder(launch.folder)
    stop = asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    logger = logging.getLogger("teamrace")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.FileHandler(folder.engine_output))
    open_model = functools.partial(_open_model, launch)
    ready = make_ready(choose_task(config), confined=config.sandbox, copy=launch.task_copy)
    await run_race(config, ready, launch.baseline, folder, open_model, stop, listener)


@contextlib.asynccontextmanager
async def _open_model(launch: Launch, emit: events.Emit, show: events.Show) -> AsyncIterator[Model]:
    config = launch.config
    if launch.model_path is None:
        opening: AbstractAsyncContextManager[Model] = open_server(config, emit)
    else:
        file = read_model(launch.model_path)
        machine = await asyncio.to_thread(inspect_machine, launch.folder)
        layout = lay_out(model_source(config, machine).name, file, config, machine)
        opening = open_local(file, layout, launch.folder, emit, show)
    async with opening as model:
        yield model


def start_detached(launch: Launch) -> RunFolder:
    """Start the engine as a process that outlives this one and its terminal."""
    folder = RunFolder(launch.folder)
    folder.create()
    lock = folder.lock()  # Handed over, so that the run never looks dead while it starts.
    try:
        with folder.engine_output.open("a") as output:
            subprocess.run(
                python_module("teamrace.engine"),
                input=launch.model_dump_json().encode(),  # Not in a file: it may hold a password.
                stdout=output,
                stderr=output,
                pass_fds=[lock],
                start_new_session=True,
                check=True,
            )
    finally:
        os.close(lock)
    return folder
