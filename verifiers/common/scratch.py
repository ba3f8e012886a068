"""Temporary folders. Those of a killed process are removed by the next engine."""

import asyncio
import contextlib
import fcntl
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from teamrace.verifiers.common.app_folders import cache_folder

_PREFIX = "teamrace-scratch-"
_NEW_SECONDS = 2
"""A folder this new may be about to be locked."""
_FEW_FILES = 50


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """It is in teamrace's cache, since /tmp is often small. Leaving the block takes no time."""
    folder = _new_folder()
    try:
        with _locked(folder):
            yield folder
    finally:
        remove_soon(folder)


@contextlib.asynccontextmanager
async def async_scratch() -> AsyncIterator[Path]:
    """A scratch folder that a thread removes, since some disks take milliseconds for each file."""
    folder = _new_folder()
    try:
        with _locked(folder):
            yield folder
    finally:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, remove_soon, folder))


def _new_folder() -> Path:
    (parent := cache_folder() / "scratch").mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()


def remove_soon(folder: Path) -> None:
    """A small folder is removed at once. A large one is left to a process that may outlive us."""
    with contextlib.suppress(OSError):
        _remove_a_few(str(folder), _FEW_FILES)
    if os.path.lexists(folder):
        quiet = subprocess.DEVNULL
        with contextlib.suppress(OSError):
            remover = subprocess.Popen(
                removal_command(folder), stdin=quiet, stdout=quiet, stderr=quiet
            )
            threading.Thread(target=remover.wait, daemon=True).start()


def removal_command(path: Path) -> list[str]:
    """It also removes what an agent has made read-only."""
    return ["/bin/sh", "-c", 'rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }', str(path)]


def sweep_scratch() -> None:
    """Remove those that no living process holds."""
    for folder in (cache_folder() / "scratch").glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.lstat().st_mtime > _NEW_SECONDS:
                with _locked(folder):
                    remove_soon(folder)


def _remove_a_few(folder: str, most: int) -> int:
    """Return how many more may be removed. Raises an OSError if some are left."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if most <= 0:
                break
            if entry.is_dir(follow_symlinks=False):
                most = _remove_a_few(entry.path, most - 1)
            else:
                most -= 1 + (entry.stat(follow_symlinks=False).st_size >> 20)
                if most > 0:
                    os.unlink(entry.path)
    os.rmdir(folder)
    return most


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
