"""Find out which of a folder's files are opened while commands run in it.

Linux reports each opening, whatever the mount's options are. macOS has no such report for an
ordinary user, so there a file's access time is set back, and then shows whether it was read.

A compiled program opens none of its sources, and a build opens only those that are out of date.
To learn what a program is made of, watch a build from nothing.
"""

import contextlib
import os
import re
import select
import struct
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from teamrace.verifiers.sandbox.isolation import STATE_FOLDER
from teamrace.verifiers.sandbox.kernel import checked, libc

_OPEN, _OVERFLOW = 0x20, 0x4000
_LEFT_OUT = (".git", STATE_FOLDER)
_EVENT = struct.Struct("iIII")
_BYTECODE = re.compile(r"(.*/)?__pycache__/([^/.]+)\.[^/]+\.pyc")


@dataclass
class Opened:
    """What was opened. It is filled in when the watching ends."""

    files: set[str] = field(default_factory=set)
    """Paths within the folder, of files that were there at the start.

    A link counts as its target, and Python's cached bytecode counts as its source too.
    """
    is_complete: bool = True
    """False if the system could not report every opening. Then a file's absence proves nothing."""


@contextlib.contextmanager
def watching(root: Path) -> Iterator[Opened]:
    """Note the files under `root` that any process opens meanwhile. Starting walks the folder.

    Links to folders are not followed, and `.git` and the commands' home are left out.
    """
    folders, files = _contents(root)
    opened = Opened()
    if sys.platform == "linux":
        noting = _by_reports(root, folders, opened)
    else:
        noting = by_access_times(root, files, opened)
    with noting:
        yield opened
    cached = filter(None, map(_BYTECODE.fullmatch, opened.files))
    sources = {f"{match[1] or ''}{match[2]}.py" for match in cached}
    opened.files = (opened.files | sources) & files


def _contents(root: Path) -> tuple[list[str], set[str]]:
    """The folders, each as the start of its files' paths, and the regular files."""
    folders = [""]
    files = set()
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    files.add(folder + entry.name)
                elif entry.is_dir(follow_symlinks=False) and entry.name not in _LEFT_OUT:
                    folders.append(f"{folder}{entry.name}/")
    return folders, files


@contextlib.contextmanager
def _by_reports(root: Path, folders: list[str], opened: Opened) -> Iterator[None]:
    """Use inotify. A thread empties its queue meanwhile, since that holds only so many events."""
    watches: dict[int, str] = {}
    with contextlib.ExitStack() as stack:
        try:
            queue = checked(libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK))
            stack.callback(os.close, queue)
            for folder in folders:
                watch = checked(libc.inotify_add_watch(queue, os.fsencode(root / folder), _OPEN))
                watches[watch] = folder
        except OSError:  # The user's other programs may have taken all the watches.
            opened.is_complete = False
        else:
            ended, end = os.pipe()
            stack.callback(os.close, ended)
            reader = threading.Thread(target=_read_reports, args=(queue, ended, watches, opened))
            reader.start()
            stack.callback(reader.join)
            stack.callback(os.close, end)
            stack.callback(os.write, end, b"!")
        yield


def _read_reports(queue: int, ended: int, watches: dict[int, str], opened: Opened) -> None:
    """Read until the queue is empty and `ended` has been written to."""
    waiting = select.poll()
    waiting.register(queue, select.POLLIN)
    waiting.register(ended, select.POLLIN)
    while queue in dict(waiting.poll()):
        events = os.read(queue, 1 << 20)
        start = 0
        while start < len(events):
            watch, kind, _, length = _EVENT.unpack_from(events, start)
            start += _EVENT.size + length
            if kind & _OVERFLOW:
                opened.is_complete = False
            else:
                name = events[start - length : start].rstrip(b"\0")
                opened.files.add(watches[watch] + os.fsdecode(name))


@contextlib.contextmanager
def by_access_times(root: Path, files: set[str], opened: Opened) -> Iterator[None]:
    """Reading a file moves an access time that is older than its last change.

    The time of that change is kept, since builds rely on it. On a disk that records no access
    times nothing seems to be read, so an empty answer is not taken as complete.
    """
    for name in files:
        os.utime(root / name, ns=(0, os.stat(root / name).st_mtime_ns))
    yield
    for name in files:
        with contextlib.suppress(OSError):
            if os.stat(root / name).st_atime_ns:
                opened.files.add(name)
    opened.is_complete = bool(opened.files)
