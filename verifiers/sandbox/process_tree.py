"""Measure and signal all the processes beneath a command's supervisor."""

import os
import resource
import sys

from .kernel import read

_TICKS = os.sysconf("SC_CLK_TCK")
NEEDS_PS = not os.path.exists(f"/proc/self/task/{os.getpid()}/children")
"""macOS has no /proc, so each look there starts a process."""


class Tree:
    """One look at those processes."""

    _cpu_of_ps = 0.0
    """The seconds that looking has taken so far, which are not the command's."""

    def __init__(self) -> None:
        self.memory: dict[int, int] = {}
        """The resident bytes of each process, without mapped files, which the kernel can drop."""
        self.threads: list[int] = []
        self.runnable = 0
        """How many threads are on a core, or waiting for one."""
        self.cpu = _cpu_of_ended() - Tree._cpu_of_ps
        """The seconds of CPU so far, with those of processes that have ended."""
        if NEEDS_PS:
            self._ask_ps()
        else:
            self._read_proc(read(f"/proc/self/task/{os.getpid()}/children").split())

    def _read_proc(self, pending: list[bytes]) -> None:
        while pending:
            pid = int(pending.pop())
            try:
                fields = _status(f"/proc/{pid}")
                self.memory[pid] = _own_bytes(pid)
                self.cpu += sum(map(int, fields[11:15])) / _TICKS
                for thread in [pid] if fields[17] == b"1" else os.listdir(f"/proc/{pid}/task"):
                    folder = f"/proc/{pid}/task/{thread}"
                    self.threads.append(int(thread))
                    self.runnable += (fields if thread == pid else _status(folder))[0] == b"R"
                    pending += read(f"{folder}/children").split()
            except (OSError, IndexError):
                continue  # It ended meanwhile.

    def _ask_ps(self) -> None:
        """macOS gives an orphan to its first process, so it is known only by its session."""
        before = _cpu_of_ended()
        with os.popen("echo $$; exec ps -axo pid=,ppid=,rss=,state=,time=") as listing:
            own = (os.getpid(), int(listing.readline()))
            rows = {int(row[0]): row[1:] for row in map(str.split, listing)}
        Tree._cpu_of_ps += _cpu_of_ended() - before
        found: set[int] = set()
        fresh = {os.getpid(), *filter(_is_in_our_session, rows)}
        while fresh:
            found |= fresh
            fresh = {pid for pid, row in rows.items() if int(row[0]) in fresh} - found
        for pid in found.difference(own):
            _, kib, state, clock = rows[pid]
            parts = reversed(clock.rpartition("-")[2].split(":"))
            self.cpu += sum(float(part) * 60**power for power, part in enumerate(parts))
            self.runnable += state.startswith("R")
            if not state.startswith("Z"):
                self.memory[pid] = int(kib) * 1024


def _cpu_of_ended() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _is_in_our_session(pid: int) -> bool:
    """The supervisor leads a session of its own."""
    try:
        return pid > 0 and os.getsid(pid) == os.getpid()
    except OSError:
        return False


def _status(folder: str) -> list[bytes]:
    return read(f"{folder}/stat").rpartition(b")")[2].split()


def _own_bytes(pid: int) -> int:
    status = read(f"/proc/{pid}/status")
    sizes = (status.partition(name)[2].split(None, 1) for name in (b"RssAnon:", b"RssShmem:"))
    return 1024 * sum(int(size[0]) for size in sizes if size)


def largest_ended() -> int:
    """The most bytes that one ended process held. The kernel sees a peak between two looks too."""
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def confine_to_cores(cores: list[int]) -> None:
    moved: set[int] = set()
    while fresh := set(Tree().threads) - moved:  # It repeats until none has forked meanwhile.
        moved |= fresh
        for thread in fresh:
            try:
                os.sched_setaffinity(thread, cores)
            except OSError:
                continue
