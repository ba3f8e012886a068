"""Measure and signal all the processes beneath a command's supervisor."""

from __future__ import annotations

import os
import resource
import sys

from .kernel import read

_TICKS = os.sysconf("SC_CLK_TCK")


class Tree:
    """One look at those processes."""

    def __init__(self) -> None:
        self.memory: dict[int, int] = {}
        """The resident bytes of each process, without mapped files, which the kernel can drop."""
        self.threads: list[int] = []
        self.runnable = 0
        """How many threads are on a core, or waiting for one."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.cpu = reaped.ru_utime + reaped.ru_stime
        """The seconds of CPU so far, with those of processes that have ended."""
        own = os.getpid()
        if os.path.exists(children := f"/proc/{own}/task/{own}/children"):
            self._read_proc(read(children).split())
        else:
            self._ask_ps()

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
        with os.popen("echo $$; exec ps -axo pid=,ppid=,rss=,state=,time=") as listing:
            ps, rows = int(listing.readline()), [line.split() for line in listing]
        parents = {os.getpid()}
        while parents:
            children = [row for row in rows if int(row[1]) in parents and int(row[0]) != ps]
            for pid, _, kib, state, clock in children:
                self.memory[int(pid)] = int(kib) * 1024
                self.runnable += state.startswith("R")
                parts = reversed(clock.rpartition("-")[2].split(":"))
                self.cpu += sum(float(part) * 60**power for power, part in enumerate(parts))
            parents = {int(row[0]) for row in children}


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
