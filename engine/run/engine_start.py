"""Run the engine in this process, for a run whose log is ready."""

import asyncio
import contextlib
import functools
import logging
import signal
from collections.abc import Iterator
from pathlib import Path

from teamrace.engine.frozen import Frozen
from teamrace.engine.models.opening import open_model
from teamrace.engine.record.recorder import Listener
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.main_loop import run_race


class Launch(Frozen):
    """All that an engine needs to start, once the run's log is ready."""

    folder: Path
    lock: int
    """The run's lock. It is held before the log is written, so the run never looks dead."""
    broker: str | None
    """The broker's address with its password, which the log does not hold."""
    alerts: list[str] = []
    """The log does not hold these URLs either."""


async def run_here(launch: Launch, listener: Listener | None = None) -> None:
    """Until the race ends, a signal stops it and log messages go to its folder."""
    folder, stop, loop = RunFolder(launch.folder), asyncio.Event(), asyncio.get_running_loop()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    with contextlib.ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            undo.callback(signal.signal, number, signal.getsignal(number))
            undo.callback(loop.remove_signal_handler, number)
            loop.add_signal_handler(number, stop.set)
        undo.enter_context(_logging_to(folder.engine_output))
        opener = functools.partial(open_model, folder)
        await run_race(folder, opener, stop, listener, launch.broker, launch.alerts)


class _QuietFileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A message is dropped if the disk is full. The run reports that in its own way."""


@contextlib.contextmanager
def _logging_to(file: Path) -> Iterator[None]:
    logger, handler = logging.getLogger("teamrace"), _QuietFileHandler(file)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        with contextlib.suppress(OSError):
            handler.close()
