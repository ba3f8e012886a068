"""Watch one command against its limits, from its supervisor."""

import os
import time

from .kernel import read
from .order import Order
from .process_tree import NEEDS_PS, Tree

LOOK_SECONDS, IDLE_LOOK_SECONDS, DISK_SECONDS = 0.05, 0.25, 0.5
_LONGEST_GAP = 1.0
"""A longer gap between two looks means that the machine slept, or that all was stopped."""
_MIB = 1 << 20


class Meter:
    def __init__(self, order: Order, child: int, free_before: int) -> None:
        self.order = order
        self.charged = 0.0
        """How long the command would have taken so far on an idle machine."""
        self.cpu = 0.0
        self.demand = 1.0
        """How many cores it has wanted lately."""
        self.memory = self.peak = 0
        self.disk_used = order["disk_used"]
        self._was_interrupted = False
        self._init = child if order["view"] else 0
        self._started = time.time()
        self._looked = time.monotonic()
        self._walk_at = self._looked + DISK_SECONDS
        self._free_at_walk = self._least_free = free_before

    @property
    def pause(self) -> float:
        """How long to wait before the next look."""
        left = self.order["seconds"] - self.charged
        is_often = self.demand > 0.05 and not NEEDS_PS
        return max(0.01, min(left, LOOK_SECONDS if is_often else IDLE_LOOK_SECONDS))

    def skip(self) -> None:
        """The time since the last look is not charged, since the command was held."""
        self._looked = time.monotonic()

    def look(self) -> str:
        """Return the name of a limit that the command has passed, or nothing."""
        tree, now, order = Tree(), time.monotonic(), self.order
        gap, used = now - self._looked, max(0.0, tree.cpu - self.cpu)
        self._looked, self.cpu = now, self.cpu + used
        self._was_interrupted |= gap > _LONGEST_GAP
        if tree.runnable:  # It is charged for the work that it did, and not for waiting to do it.
            self.charged += min(gap, used / min(tree.runnable, order["cores"]))
        else:
            self.charged += gap if gap < _LONGEST_GAP else IDLE_LOOK_SECONDS
        self.demand = (self.demand + tree.runnable) / 2
        tree.memory.pop(self._init, 0)
        self.memory = sum(tree.memory.values()) + self._shared_memory()
        self.peak = max(self.peak, self.memory)
        if self.charged > order["seconds"]:
            return "time"
        if len(tree.memory) > order["processes"]:
            return "processes"
        if self.memory > order["memory"]:
            return "memory"
        return self.disk_limit(is_due=now > self._walk_at)

    def disk_limit(self, *, is_due: bool) -> str:
        """Walking a large folder is slow, so it is done only once the disk has lost room."""
        order, free = self.order, disk_free()
        self._least_free = min(self._least_free, free)
        is_short = free < order["disk_reserve"]
        if not (is_due or is_short):
            return ""
        if self._free_at_walk - free < _MIB and self.disk_used < order["disk"]:
            return ""
        started = time.monotonic()
        self.disk_used, written = _folder_bytes(self._started)
        self._free_at_walk, self._looked = free, time.monotonic()
        self._walk_at = self._looked + max(DISK_SECONDS, 20 * (self._looked - started))
        if self.disk_used > max(order["disk"], order["disk_used"]) and written:
            return "disk"
        return "machine-disk" if is_short and written > _MIB else ""

    def interrupted_by_now(self) -> bool:
        """Whether its wall-clock time includes a gap, and so is no timing."""
        return self._was_interrupted or time.monotonic() - self._looked > _LONGEST_GAP

    @property
    def disk_was_short(self) -> bool:
        return self._least_free < self.order["disk_reserve"]

    def _shared_memory(self) -> int:
        if not self._init or self.charged < DISK_SECONDS:  # Its root may not be its own yet.
            return 0
        try:
            usage = os.statvfs(f"/proc/{self._init}/root/dev/shm")
        except OSError:
            return 0
        is_own = usage.f_blocks * usage.f_frsize == self.order["memory"]
        return (usage.f_blocks - usage.f_bfree) * usage.f_frsize if is_own else 0


def disk_free() -> int:
    usage = os.statvfs(".")
    return usage.f_bavail * usage.f_frsize


def kills_for_memory() -> int:
    """How many processes the kernel has killed for lack of memory since it started."""
    try:
        return int(read("/proc/vmstat").partition(b"\noom_kill ")[2].split()[0])
    except (OSError, IndexError):
        return 0


def _folder_bytes(since: float) -> tuple[int, int]:
    """The size of the working folder, and how much of that was written after `since`."""
    total = recent = 0
    for parent, folders, files in os.walk("."):
        for name in folders + files:
            try:
                found = os.lstat(f"{parent}/{name}")
            except OSError:
                continue
            size = max(512, found.st_blocks * 512)
            total += size
            if found.st_ctime > since - 0.1:
                recent += size
    return total, recent
