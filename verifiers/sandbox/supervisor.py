"""Start one command under its limits, watch it, and end its whole process tree.

Runs as a script once per command, so it imports little and nothing of teamrace. Its stdin is a
socket. The order comes in there, then any "!" to hold the command and "." to let it go on. Its
closing means "stop": that is how a killed engine leaves nothing behind. Out go a "!" once the
command is held, and last the line "EXIT_CODE SECONDS LIMIT_REACHED".
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import select
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # The wrapper's enums would be a quarter of a command's start.

LINUX = sys.platform == "linux"
WATCH_SECONDS, DISK_WATCH_SECONDS = 0.05, 0.5
SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS, LANDLOCK_RESTRICT_SELF = 22, 36, 38, 446

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def confine(ruleset: int, call_filter: bytes) -> None:
    checked(libc.prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.capset(struct.pack("=Ii", 0x20080522, 0), bytes(24)))  # Root loses its powers.
    checked(libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)
    steps = ctypes.create_string_buffer(call_filter)
    program = struct.pack("HP", len(call_filter) // 8, ctypes.addressof(steps))
    checked(libc.prctl(SET_SECCOMP, 2, program, 0, 0))


def lower_limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def become_command(order: dict[str, Any], disk_used: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if order["terminal"] is None:
        os.setsid()
    else:
        os.login_tty(order["terminal"])
    os.nice(10)  # The model's threads come first.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    lower_limit(resource.RLIMIT_CORE, 0)
    lower_limit(resource.RLIMIT_FSIZE, max(0, order["disk"] - disk_used))
    if LINUX:
        lower_limit(resource.RLIMIT_DATA, order["memory"])
        # A backstop between two looks. It counts all of the user's threads, hence the margin.
        threads_now = int(read("/proc/loadavg").split()[3].split(b"/")[1])
        lower_limit(resource.RLIMIT_NPROC, threads_now + 2048 + order["processes"])
    if order["ruleset"] is not None:
        confine(order["ruleset"], order["filter"])
    os.execvpe(order["command"][0], order["command"], order["environment"])


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def descendants() -> dict[int, int]:
    """Each process beneath this one, with its resident bytes."""
    if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
        return descendants_by_ps()
    found, pending = {}, [os.getpid()]
    while pending:
        pid = pending.pop()
        try:
            found[pid] = int(read(f"/proc/{pid}/statm").split()[1]) * resource.getpagesize()
            for thread in os.listdir(f"/proc/{pid}/task"):
                pending += map(int, read(f"/proc/{pid}/task/{thread}/children").split())
        except OSError:
            continue  # It ended meanwhile.
    del found[os.getpid()]
    return found


def descendants_by_ps() -> dict[int, int]:
    with os.popen("echo $$; exec ps -axo pid=,ppid=,rss=") as listing:
        ps = int(listing.readline())
        rows = [[int(word) for word in line.split()] for line in listing]
    found: dict[int, int] = {}
    parents = {os.getpid()}
    while parents:
        children = {pid: kib * 1024 for pid, parent, kib in rows if parent in parents and pid != ps}
        found |= children
        parents = set(children)
    return found


def folder_bytes() -> int:
    total = 0
    for parent, folders, files in os.walk("."):
        for name in folders + files:
            try:
                total += max(512, os.lstat(os.path.join(parent, name)).st_blocks * 512)
            except OSError:
                continue
    return total


def signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def hold() -> bool:
    """Stop the whole tree until the engine's next word. False if the engine is gone."""
    held: set[int] = set()
    while fresh := descendants().keys() - held:  # Until none has forked meanwhile.
        signal_all(fresh, signal.SIGSTOP)
        held |= fresh
    os.write(0, b"!")
    word = os.read(0, 1)
    signal_all(held, signal.SIGCONT)
    return bool(word)


def watch(child: int, order: dict[str, Any], disk_used: int, woken: int) -> tuple[int, str]:
    disk_watched = time.monotonic()
    deadline, cancelled = disk_watched + order["seconds"], False
    while True:
        ready = select.select([0, woken], [], [], WATCH_SECONDS)[0]
        if 0 in ready:
            deadline -= time.monotonic()  # Time that it is held does not count against it.
            cancelled = not (os.read(0, 1) and hold())
            deadline += time.monotonic()
        if woken in ready:
            os.read(woken, 4096)
        pid, status = os.waitpid(-1, os.WNOHANG)
        while pid not in (0, child):  # Orphans that ended must not count as processes.
            pid, status = os.waitpid(-1, os.WNOHANG)
        if pid:
            code = os.waitstatus_to_exitcode(status)
            return code, "disk" if code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ) else ""
        tree, now = descendants(), time.monotonic()
        reached = {
            "cancelled": cancelled,
            "time": now > deadline,
            "processes": len(tree) > order["processes"],
            "memory": sum(tree.values()) > order["memory"],
        }
        if now - disk_watched > DISK_WATCH_SECONDS:
            reached["disk"] = folder_bytes() > max(order["disk"], disk_used)
            disk_watched = time.monotonic()
        for limit, is_reached in reached.items():
            if is_reached:
                return -signal.SIGKILL, limit


def end_tree(child: int) -> None:
    """Orphans become this process's children, so having no children means that all have ended."""
    victims = {-child}
    while True:
        signal_all(victims, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        victims = set(descendants())


def receive(size: int) -> bytes:
    """Unbuffered, so that no later word is swallowed."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit()
    return data


def main() -> None:
    order = marshal.loads(receive(int.from_bytes(receive(4))))
    if LINUX:
        checked(libc.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):  # Only stdin stops the watch.
        signal.signal(number, lambda *_: None)
    disk_used = folder_bytes()
    started = time.monotonic()
    child = os.fork()
    if child == 0:
        try:
            become_command(order, disk_used)
        except (OSError, ValueError) as error:
            os.write(2, f"could not start the command: {error}\n".encode())
        finally:
            os._exit(127)
    try:
        code, limit = watch(child, order, disk_used, woken)
        seconds = time.monotonic() - started
    finally:
        end_tree(child)
    os.write(0, f"{code} {seconds} {limit}\n".encode())
    while os.read(0, 64):  # Leaving with words unread would reset the socket, and lose the report.
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
