"""The memory through which cache goes to and from the card."""

import mmap
import threading
import weakref

import numpy as np

from teamrace.engine.models.local.snapshots import NOTHING, Snapshot


class Transit:
    """One block that is lent out in parts, again and again.

    The system clears each page of a new array when it is first written, and decoding would wait
    for that. CUDA pins the memory for each copy by itself, so this block is an ordinary one.
    """

    def __init__(self, size: int) -> None:
        self.overflows = 0
        """How many times the block had no room, so that a new array was made."""
        self._size = size
        self._block = NOTHING
        self._lent: dict[int, int] = {}
        """The start and the end of each part that is in use."""
        self._lock = threading.Lock()

    def take(self, size: int) -> Snapshot:
        """A part comes back by itself, once nothing refers to it or to a view of it."""
        with self._lock:
            start = self._first_gap(size)
            if start + size > self._size:
                self.overflows += 1
                return np.empty(size, np.uint8)
            if not len(self._block):  # A race whose agents all stay loaded never needs it.
                self._block = np.empty(self._size, np.uint8)
            self._lent[start] = start + (size // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        # A plain slice would not do: numpy has its views refer to the block, and not to the slice.
        part = np.frombuffer(self._block.data, np.uint8, size, start)
        weakref.finalize(part, self._lent.pop, start)
        return part

    def _first_gap(self, size: int) -> int:
        """The lowest place is taken, since its pages are the likeliest to have been used."""
        free = 0
        for start, end in sorted(self._lent.copy().items()):
            if start - free > size:
                break
            free = end
        return free
