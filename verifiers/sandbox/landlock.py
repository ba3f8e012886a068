"""Linux's Landlock: file rules that need no privilege and nothing installed.

The packages that wrap it either need Linux 6.12 or leave out signal scoping.
"""

import functools
import os
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from teamrace.verifiers.sandbox.access import Access
from teamrace.verifiers.sandbox.kernel import allow, checked, libc

TRUNCATE_VERSION, SIGNAL_SCOPE_VERSION = 3, 6

_CREATE_RULESET = 444
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_SINCE_VERSION = {_REFER: 2, _TRUNCATE: TRUNCATE_VERSION, _CONNECT: 9}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_SOCKETS_AND_SIGNALS = 3
READING, LISTING, READING_A_FILE = _EXECUTE | _READ_FILE | _READ_DIR, _READ_DIR, _READ_FILE


@functools.cache
def version() -> int:
    """The kernel's Landlock version, or 0 without it."""
    return max(0, libc.syscall(_CREATE_RULESET, None, 0, 1)) if sys.platform == "linux" else 0


def writing() -> int:
    """Every right that this kernel knows, but for making devices."""
    return _handled() & ~_MAKE_DEVICES


def _handled() -> int:
    return _REFER - 1 | sum(right for right, since in _SINCE_VERSION.items() if version() >= since)


@contextmanager
def ruleset(access: Access) -> Iterator[int]:
    """A descriptor with which a process can restrict itself to `access`."""
    scope = _SCOPE_SOCKETS_AND_SIGNALS if version() >= SIGNAL_SCOPE_VERSION else 0
    attributes = struct.pack("=QQQ", _handled(), 0, scope)
    descriptor = checked(libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0))
    try:
        for paths, rights in (
            (access.readable, READING),
            (access.listable, LISTING),
            ((*access.writable, *access.devices), writing()),
        ):
            for path in paths:
                _allow(descriptor, path, rights)
        yield descriptor
    finally:
        os.close(descriptor)


def _allow(rules: int, path: Path, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            rights &= _FILE_RIGHTS
        allow(rules, target, rights)
    finally:
        os.close(target)
