"""A system-call filter for what Landlock leaves open: sockets and other ways between processes."""

import errno
import functools
import os
import platform
import struct
from typing import NamedTuple

from teamrace.verifiers.sandbox.landlock import SIGNAL_SCOPE_VERSION, TRUNCATE_VERSION

# Each machine's audit id, and its column in the tables below. None stands for no such call.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

_Numbers = dict[str, tuple[int, int | None]]
_BETWEEN_PROCESSES: _Numbers = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "io_uring_setup": (425, 425),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "unshare": (272, 97),
    "kill": (62, 129),
    "prlimit64": (302, 261),
}
_FILE_CHANGES: _Numbers = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utimensat": (280, 88),
}
_RARE_FILE_CHANGES: _Numbers = {
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
}
_SIGNALS: _Numbers = {
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_open": (434, 434),
}
_NUMBERS: _Numbers = {
    **_BETWEEN_PROCESSES,
    **_FILE_CHANGES,
    **_RARE_FILE_CHANGES,
    **_SIGNALS,
    "ioctl": (16, 29),
    "fcntl": (72, 25),
    "truncate": (76, 45),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
}
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _FIRST_ARGUMENT, _SECOND_ARGUMENT, _THIRD_ARGUMENT = 0, 4, 16, 24, 32
_X32_CALLS = 0x40000000
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_PRIVATE_FAMILIES = (1, 2, 10, 16)
"""Unix, IPv4, IPv6 and netlink. A network namespace does not contain all the others."""
_NETWORK_FAMILIES = (2, 10, 16)
"""On the machine's own network, a Unix socket could reach the user's desktop or agents for keys."""
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)
_SET_OWNER_BY_IOCTL, _SET_OWNER_BY_FCNTL = (0x8901, 0x8902), (8, 15)
"""The kernel signals a descriptor's owner, which may be any process."""
_PRIVATE_CALLS = ("shm", "sem", "msg", "mq_", "socketpair")
"""With namespaces, calls whose names start like these reach only the command's own objects."""


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, skip_if_false, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_DENY = _step(_RETURN, 0x00050000 | errno.EPERM)
_UNSUPPORTED = _step(_RETURN, 0x00050000 | errno.EOPNOTSUPP)
_UNKNOWN = _step(_RETURN, 0x00050000 | errno.ENOSYS)
_ASK_THE_GUARD = _step(_RETURN, 0x7FC00000)


def _if_equal(value: int, then: bytes) -> bytes:
    return _step(_IF_EQUAL, value, 0, len(then) // 8) + then


_BY_ARGUMENT = {
    # A datagram pair could send to any socket on the machine.
    "socketpair": _step(_LOAD, _SECOND_ARGUMENT)
    + _step(_AND, 0xF)
    + _if_equal(_SOCK_STREAM, _ALLOW)
    + _if_equal(_SOCK_SEQPACKET, _ALLOW)
    + _DENY,
    # -1 means every process of the user.
    "kill": _step(_LOAD, _FIRST_ARGUMENT) + _if_equal(0xFFFFFFFF, _DENY) + _ALLOW,
    # 0 means the caller itself.
    "prlimit64": _step(_LOAD, _FIRST_ARGUMENT) + _if_equal(0, _ALLOW) + _DENY,
}


class Filter(NamedTuple):
    program: bytes
    """In classic BPF."""
    guarded: dict[int, str]
    """By its number, each call that the program hands to `call_guard.py`."""


@functools.cache
def call_filter(isolated: bool, network: bool, landlock_version: int) -> Filter:
    """The filter for this machine. An `isolated` command has namespaces."""
    rules = {name: _BY_ARGUMENT.get(name, _DENY) for name in _BETWEEN_PROCESSES}
    if isolated:
        rules = {name: rule for name, rule in rules.items() if not name.startswith(_PRIVATE_CALLS)}
        rules["socket"] = _if_among(_FIRST_ARGUMENT, _PRIVATE_FAMILIES, _ALLOW) + _DENY
    else:
        rules |= _in_place_of_namespaces(landlock_version)
    if network:
        rules["socket"] = _if_among(_FIRST_ARGUMENT, _NETWORK_FAMILIES, _ALLOW) + _DENY
        rules["socketpair"] = _BY_ARGUMENT["socketpair"]
    audit_id, column = MACHINES[platform.machine()]
    steps = [_step(_LOAD, _MACHINE), _step(_IF_EQUAL, audit_id, 1, 0), _DENY]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, 0, 1), _DENY]
    guarded = {}
    for name, rule in rules.items():
        if (number := _NUMBERS[name][column]) is not None:
            steps.append(_if_equal(number, rule))
            if rule == _ASK_THE_GUARD:
                guarded[number] = name
    return Filter(b"".join([*steps, _ALLOW]), guarded)


def _in_place_of_namespaces(landlock_version: int) -> dict[str, bytes]:
    """The user's files and processes are in sight, and Landlock does not protect them fully."""
    rules = dict.fromkeys(_FILE_CHANGES, _ASK_THE_GUARD)
    rules |= dict.fromkeys(_RARE_FILE_CHANGES, _UNSUPPORTED)
    refused_ioctls: tuple[int, ...] = _SET_FILE_FLAGS
    if landlock_version < SIGNAL_SCOPE_VERSION:
        rules |= dict.fromkeys(_SIGNALS, _ASK_THE_GUARD)
        rules["fcntl"] = _if_among(_SECOND_ARGUMENT, _SET_OWNER_BY_FCNTL, _DENY) + _ALLOW
        refused_ioctls += _SET_OWNER_BY_IOCTL
    rules["ioctl"] = _if_among(_SECOND_ARGUMENT, refused_ioctls, _DENY) + _ALLOW
    if landlock_version < TRUNCATE_VERSION:
        rules["truncate"] = _DENY
        rules["open"] = _truncating_only_to_write(_SECOND_ARGUMENT)
        rules["openat"] = _truncating_only_to_write(_THIRD_ARGUMENT)
        rules["openat2"] = _UNKNOWN  # A filter cannot see its flags.
    return rules


def _if_among(argument: int, values: tuple[int, ...], then: bytes) -> bytes:
    return _step(_LOAD, argument) + b"".join(_if_equal(value, then) for value in values)


def _truncating_only_to_write(flags: int) -> bytes:
    """Opening a file can empty it without asking to write, which is all that Landlock checks."""
    both = os.O_TRUNC | os.O_ACCMODE
    refusals = _if_equal(os.O_TRUNC | os.O_RDONLY, _DENY) + _if_equal(both, _DENY)
    return _step(_LOAD, flags) + _step(_AND, both) + refusals + _ALLOW
