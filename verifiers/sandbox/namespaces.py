"""Give a command a small machine of its own: a root that holds only what it was granted.

It runs in the command's supervisor. bubblewrap does the same, but would have to be installed,
and could not add the new mounts to the command's Landlock rules.
"""

import os
import stat
import struct

from .kernel import allow, checked, libc, write
from .order import View

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_PIDS, _NEW_NETWORK = (1 << n for n in (17, 27, 28, 29, 30))
_READ_ONLY, _NO_SUID, _NO_DEVICES, _REMOUNT, _BIND, _RECURSIVE = 1, 2, 4, 32, 1 << 12, 1 << 14
_PRIVATE = 1 << 18
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_CURRENT_FOLDER, _EMPTY_PATH, _WHOLE_TREE = -100, 0x1000, 0x8000
_SET_INTERFACE_FLAGS = 0x8914
_LINKS = (
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/var/tmp", "/tmp"),
)


def prepare() -> None:
    """After this, the caller's next child is process 1 of a new machine, under the same user."""
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(_NEW_USER | _NEW_PIDS))
    write("/proc/self/setgroups", b"deny")
    write("/proc/self/uid_map", b"%d %d 1" % (user, user))
    write("/proc/self/gid_map", b"%d %d 1" % (group, group))


def enter(view: View, ruleset: int) -> None:
    """Build the new root around the working folder, and move this process into it."""
    checked(libc.unshare(_NEW_MOUNTS | _NEW_IPC | (0 if view["network"] else _NEW_NETWORK)))
    _mount("", "/", _RECURSIVE | _PRIVATE)
    folder, home = _copy_of(".", read_only=False), view["folder"]
    granted = [(path, _copy_of(path)) for path in view["granted"] if os.path.exists(path)]
    granted += [(path, _copy_of(path, read_only=False)) for path in view["writable"]]
    # Any folder would do as the place for the new root. From here on no link can lead out of it.
    _mount("tmpfs", "/dev", _NO_SUID | _NO_DEVICES, "mode=755")
    os.chroot("/dev")
    os.chdir("/")
    for path in ("/tmp", "/proc", "/dev/shm", "/dev/pts", "/etc"):
        os.makedirs(path)
    _attach(folder, home)
    for names, place in view["second_places"]:
        _attach(_copy_of(_own_folder(home, names), read_only=False), place)
    _mount("proc", "/proc", _NO_SUID | _NO_DEVICES | (0 if view["writes_proc"] else _READ_ONLY))
    _mount("tmpfs", "/dev/shm", _NO_SUID | _NO_DEVICES, f"size={view['memory']}")
    _mount("devpts", "/dev/pts", _NO_SUID, "newinstance,ptmxmode=666")
    write("/etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n::1 localhost\n".encode())
    for path, rights in view["rules"]:
        allow(ruleset, os.open(path, os.O_PATH), rights)
    _furnish(granted, [*view["links"], *_LINKS])
    _mount("", "/", _REMOUNT | _BIND | _READ_ONLY | _NO_SUID | _NO_DEVICES)
    if not view["network"]:
        _raise_loopback()
    os.chdir(home)


def _furnish(granted: list[tuple[str, int]], links: list[tuple[str, str]]) -> None:
    """What an agent has put in the way, within its own /tmp, only costs it that path."""
    for path, tree in granted:
        try:
            _attach(tree, path)
        except OSError:
            if not path.startswith("/tmp/"):
                raise
    for path, target in links:
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(target, path)
        except OSError:
            continue  # It is within a granted folder, or is left from an earlier command.


def _own_folder(parent: str, names: str) -> str:
    """Make a real folder there. A link in its place would give a rule to wherever it leads."""
    for name in names.split("/"):
        parent = f"{parent}/{name}"
        if os.path.islink(parent) or os.path.isfile(parent):
            os.unlink(parent)
        os.makedirs(parent, exist_ok=True)
    return parent


def _mount(kind: str, path: str, flags: int, options: str = "") -> None:
    name = kind.encode() or None
    checked(libc.mount(name, path.encode(), name, flags, options.encode() or None))


def _copy_of(path: str, *, read_only: bool = True) -> int:
    """A mount of `path` that is attached nowhere yet."""
    flags = 1 | os.O_CLOEXEC | _WHOLE_TREE
    tree = checked(libc.syscall(_OPEN_TREE, _CURRENT_FOLDER, os.fsencode(path), flags))
    settings = struct.pack("=4Q", _NO_SUID | _READ_ONLY * read_only, 0, 0, 0)
    checked(libc.syscall(_MOUNT_SETATTR, tree, b"", _EMPTY_PATH | _WHOLE_TREE, settings, 32))
    return tree


def _attach(tree: int, path: str) -> None:
    if stat.S_ISDIR(os.fstat(tree).st_mode):
        os.makedirs(path, exist_ok=True)
    elif not os.path.lexists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write(path, b"")
    checked(libc.syscall(_MOVE_MOUNT, tree, b"", _CURRENT_FOLDER, os.fsencode(path), 4))
    os.close(tree)


def _raise_loopback() -> None:
    socket = checked(libc.socket(2, 2, 0))
    checked(libc.ioctl(socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1)))
    os.close(socket)
