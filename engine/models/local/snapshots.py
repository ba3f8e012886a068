"""Take llama.cpp's saved sequences apart, and put them together again.

A snapshot holds rows of attention cache, one for each token, and then any recurrent state. Rows
never change once they are computed, so an agent that leaves the card need only save its new ones.
llama.cpp can restore only a whole sequence, so they are joined before it comes back.

The layout is llama.cpp's own and may change. `Context` therefore tries it on each model that it
loads, and uses `WholeSnapshots` if a round trip does not give the same bytes.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import numpy.typing as npt

Snapshot = npt.NDArray[np.uint8]

Allocate = Callable[[int], Snapshot]

OPENING = 8
"""The bytes that every snapshot starts with: a magic number and the sequence's id."""

NOTHING: Snapshot = np.empty(0, np.uint8)

_CELL_SIZES = range(12, 40, 4)


def new_snapshot(size: int) -> Snapshot:
    return np.empty(size, np.uint8)


@dataclass(frozen=True)
class Rows:
    """The attention cache of some tokens."""

    count: int
    data: Snapshot


class SnapshotFormat(Protocol):
    @property
    def has_rows(self) -> bool: ...

    def split(self, snapshot: Snapshot) -> tuple[Rows, Snapshot]:
        """Copies of its rows and of the rest, so that each can be freed alone."""
        ...

    def join(self, count: int, parts: Iterable[Rows], state: Snapshot) -> Snapshot:
        """`count` is that of all the parts, which are read one at a time."""
        ...


class WholeSnapshots:
    """For a model whose cache does not only grow, as with a sliding window."""

    has_rows = False

    def split(self, snapshot: Snapshot) -> tuple[Rows, Snapshot]:
        return Rows(0, NOTHING), snapshot.copy()

    def join(self, count: int, parts: Iterable[Rows], state: Snapshot) -> Snapshot:
        return state


@dataclass(frozen=True)
class _Section:
    """A heading, and then `runs` arrays that each have `width` bytes for every token."""

    heading: bytes
    width: int
    runs: int = 1


class RowSnapshots:
    """The rows come in sections: the positions, each layer's keys, and each layer's values."""

    has_rows = True

    def __init__(self, sample: Snapshot, state_bytes: int, allocate: Allocate) -> None:
        """Learn the sections from a snapshot of a few tokens. Raises ValueError if it cannot."""
        self._allocate = allocate
        data = sample.tobytes()
        try:
            (self._streams,) = struct.unpack_from("I", data, OPENING)
            self._opening = data[: OPENING + 4]
            count, start = self._find_rows(sample)
            end = len(data) - state_bytes - 4 * (self._streams - 1) + start - OPENING - 8
            self._sections = list(_sections(data[start:end], count))
        except (struct.error, StopIteration, IndexError) as error:
            raise ValueError("the snapshot has another layout") from error

    def split(self, snapshot: Snapshot) -> tuple[Rows, Snapshot]:
        count, start = self._find_rows(snapshot)
        end = start + self._size(count)
        state = OPENING + 4 + 4 * self._streams + self._size(count)
        return Rows(count, snapshot[start:end].copy()), snapshot[state:].copy()

    def join(self, count: int, parts: Iterable[Rows], state: Snapshot) -> Snapshot:
        opening = self._opening + struct.pack("I", count)
        end = len(opening) + self._size(count)
        joined = self._allocate(end + 4 * (self._streams - 1) + len(state))
        joined[: len(opening)] = np.frombuffer(opening, np.uint8)
        joined[end : len(joined) - len(state)] = 0  # The other streams have no rows.
        joined[len(joined) - len(state) :] = state
        if not count:
            return joined
        targets, done = list(self._views(joined[len(opening) : end], count)), 0
        for section, (heading, _) in zip(self._sections, targets, strict=True):
            heading[:] = np.frombuffer(section.heading, np.uint8)
        for part in (part for part in parts if part.count):
            sources = self._views(part.data, part.count)
            for (_, target), (_, source) in zip(targets, sources, strict=True):
                target[:, done : done + part.count] = source
            done += part.count
        return joined

    def _find_rows(self, snapshot: Snapshot) -> tuple[int, int]:
        """Each stream has a count, and only the sequence's own has rows after it."""
        for at in range(OPENING + 4, OPENING + 4 + 4 * self._streams, 4):
            if count := struct.unpack_from("I", snapshot.data, at)[0]:
                return count, at + 4
        return 0, OPENING + 8

    def _size(self, count: int) -> int:
        return count and sum(len(s.heading) + s.runs * count * s.width for s in self._sections)

    def _views(self, data: Snapshot, count: int) -> Iterator[tuple[Snapshot, Snapshot]]:
        at = 0
        for section in self._sections:
            start = at + len(section.heading)
            end = start + section.runs * count * section.width
            yield data[at:start], data[start:end].reshape(section.runs, count, section.width)
            at = end


def _sections(data: bytes, count: int) -> Iterator[_Section]:
    # A cell starts with its position and how many sequences it is in, and the second is at 1.
    cell = next(size for size in _CELL_SIZES if struct.unpack_from("iI", data, size) == (1, 1))
    yield _Section(b"", cell)
    at = cell * count
    is_transposed, layers = struct.unpack_from("II", data, at)
    yield _Section(data[at : at + 16], 0)
    at, number = at + 16, 0
    while at < len(data):
        if is_transposed and number >= layers:
            section = _Section(data[at : at + 12], *struct.unpack_from("4xII", data, at))
        else:
            section = _Section(data[at : at + 12], *struct.unpack_from("=4xQ", data, at))
        yield section
        at, number = at + 12 + section.runs * count * section.width, number + 1
    if at != len(data):
        raise ValueError("the sections do not end where the rows do")
