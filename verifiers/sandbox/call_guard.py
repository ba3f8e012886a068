"""Answer the calls by which a command without namespaces could harm what is not its own.

Landlock does not cover a file's mode, owner or times, nor signals before Linux 6.12. A filter
cannot see a path, so it hands those calls to the supervisor. That changes a file itself, through a
descriptor that it has checked, so the command gains nothing by swapping a path meanwhile.
"""

import _thread
import ctypes
import errno
import os
import select
import socket
import struct

from .kernel import checked, drop_powers, libc, read
from .process_tree import Tree

_RECEIVE, _SEND = ctypes.c_ulong(0xC0502100), ctypes.c_ulong(0xC0182101)
_NOTICE, _REPLY = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_LET_IT_RUN = 1
_CURRENT_FOLDER, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH = 4096


class Guard:
    def __init__(self, calls: dict[int, str], folders: list[str]) -> None:
        """`calls` names each guarded call by its number. Files within `folders` may change."""
        self._calls = calls
        self._folders = tuple(f"{folder}/" for folder in folders)
        self._supervisors_end, self._commands_end = socket.socketpair()

    def hand_over(self, listener: int) -> None:
        """In the command's process: give the filter's descriptor to the supervisor."""
        socket.send_fds(self._commands_end, [b"."], [listener])
        os.close(listener)

    def start(self) -> None:
        """In the supervisor: answer calls until the command's last process has ended."""
        self._commands_end.close()
        _thread.start_new_thread(self._serve, ())

    def _serve(self) -> None:
        _, sent, _, _ = socket.recv_fds(self._supervisors_end, 1, 1)
        if not sent:  # The command did not start.
            return
        (listener,) = sent
        drop_powers()  # This thread acts for the command, so it must not be able to do more.
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        while waiting.poll()[0][1] != select.POLLHUP:
            notice = ctypes.create_string_buffer(_NOTICE.size)
            if libc.ioctl(listener, _RECEIVE, notice) < 0:  # Its caller has ended.
                continue
            key, caller, _, number, _, _, *arguments = _NOTICE.unpack(notice.raw)
            try:
                reply = _REPLY.pack(key, 0, 0, self._answer(caller, self._calls[number], arguments))
            except OSError as error:
                reply = _REPLY.pack(key, 0, -(error.errno or errno.EPERM), 0)
            libc.ioctl(listener, _SEND, reply)

    def _answer(self, caller: int, call: str, arguments: list[int]) -> int:
        """Return the reply's flags, or raise the error that the caller is to get."""
        if not any(change in call for change in ("chmod", "chown", "utime")):
            _require_own_process(_signed(arguments[0]))
            return _LET_IT_RUN
        target, values = _target_of(caller, call, arguments)
        try:
            path = f"/proc/self/fd/{target}"
            if not f"{os.readlink(path)}/".startswith(self._folders):
                raise OSError(errno.EPERM, "It is not the command's own.")
            if "chmod" in call:
                os.chmod(path, values[0] & 0o7777)
            elif "chown" in call:
                os.chown(path, _signed(values[0]), _signed(values[1]))
            else:
                times = _memory(caller, values[0], 32).ljust(32, b"\0") if values[0] else None
                checked(libc.utimensat(_CURRENT_FOLDER, path.encode(), times, 0))
        finally:
            os.close(target)
        return 0


def _target_of(caller: int, call: str, arguments: list[int]) -> tuple[int, list[int]]:
    """Open the file that a call means, and return it with the call's new values."""
    first, second, third, fourth, fifth, _ = arguments
    if call in ("fchmod", "fchown"):
        return _open(caller, first, b"", _EMPTY_PATH), [second, third]
    if call in ("chmod", "chown", "lchown"):
        flags = _NO_FOLLOW if call == "lchown" else 0
        return _open(caller, _CURRENT_FOLDER, _text(caller, first), flags), [second, third]
    if call == "utimensat" and not second:
        return _open(caller, first, b"", _EMPTY_PATH), [third]
    flags = {"fchmodat": 0, "fchownat": fifth}.get(call, fourth)
    return _open(caller, first, _text(caller, second), flags), [third, fourth]


def _open(caller: int, folder: int, path: bytes, flags: int) -> int:
    own = b"/proc/%d" % caller
    folder = _signed(folder)
    start = own + (b"/cwd" if folder == _CURRENT_FOLDER else b"/fd/%d" % folder)
    if not path and flags & _EMPTY_PATH:
        return os.open(start, os.O_PATH)
    if not path:
        raise OSError(errno.ENOENT, "The path is empty.")
    if path.startswith(b"/proc/self/"):  # The C library names an open file in this way.
        path = own + path.removeprefix(b"/proc/self")
    following = os.O_NOFOLLOW if flags & _NO_FOLLOW else 0
    return os.open(os.path.join(start, path), os.O_PATH | following)


def _require_own_process(target: int) -> None:
    """Zero stands for the caller's own group of processes, and a negative number for another."""
    if target < 0:
        groups = (_status(pid, b"NSpgid") for pid in Tree().memory)
        if -target not in groups:
            raise OSError(errno.ESRCH, "The command has no such group.")
    elif target:
        while (target := _status(target, b"PPid")) != os.getpid():
            if not target:
                raise OSError(errno.ESRCH, "The command has no such process.")


def _status(pid: int, field: bytes) -> int:
    """Zero if the process has ended."""
    try:
        return int(read(f"/proc/{pid}/status").partition(b"\n%s:" % field)[2].split()[0])
    except (OSError, IndexError):
        return 0


def _text(caller: int, address: int) -> bytes:
    return _memory(caller, address, _LONGEST_PATH).partition(b"\0")[0]


def _memory(caller: int, address: int, size: int) -> bytes:
    if address >> 63:
        raise OSError(errno.EFAULT, "The address is not the command's.")
    memory = os.open(f"/proc/{caller}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _signed(argument: int) -> int:
    return ctypes.c_int32(argument).value
