"""Calls to the kernel that Python's `os` lacks, for a command's supervisor."""

import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)

SET_DEATH_SIGNAL, SET_CHILD_SUBREAPER = 1, 36
_SET_NO_NEW_PRIVS = 38
_SET_FILTER, _WITH_LISTENER = 1, 8
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 445, 446


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def write(path: str, data: bytes) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(data)


def allow(ruleset: int, target: int, rights: int) -> None:
    """Add a Landlock rule for the open file or folder `target`."""
    checked(libc.syscall(_LANDLOCK_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, target), 0))


def drop_powers() -> None:
    """Make this thread an ordinary user's, even if that user is root."""
    checked(libc.capset(struct.pack("=Ii", 0x20080522, 0), bytes(24)))


def confine(ruleset: int, call_filter: bytes, *, is_guarded: bool) -> int:
    """Restrict this process and all that it starts, for good.

    If it is guarded, return the descriptor on which the filter hands over calls.
    """
    checked(libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    drop_powers()
    checked(libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)
    steps = ctypes.create_string_buffer(call_filter)
    program = struct.pack("HP", len(call_filter) // 8, ctypes.addressof(steps))
    seccomp = 317 if os.uname().machine == "x86_64" else 277
    return checked(libc.syscall(seccomp, _SET_FILTER, _WITH_LISTENER if is_guarded else 0, program))
