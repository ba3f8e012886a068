"""The working copies in which patches are judged. They are kept, since filling one is slow."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator

from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.working_copy import WorkingCopy

_Idle = list[tuple[WorkingCopy, contextlib.ExitStack]]


class CopyPool:
    def __init__(self, snapshot: Snapshot, sandbox: Sandbox, most: int) -> None:
        """About `most` copies are kept while they are idle."""
        self._snapshot = snapshot
        self._sandbox = sandbox
        self._most = most
        self._idle: _Idle = []
        weakref.finalize(self, _discard_all, self._idle)

    @contextlib.asynccontextmanager
    async def lend(self, wanted: bytes | None) -> AsyncIterator[WorkingCopy]:
        """Lend the copy that holds that patch, or else a new one, or the longest unused."""
        found = [pair for pair in self._idle if wanted is not None and pair[0].holds == wanted]
        found += [pair for pair in self._idle if pair[0].holds is None]
        if len(self._idle) > self._most:
            found.append(self._idle[0])
        with contextlib.ExitStack() as stack:
            if found:
                self._idle.remove(found[0])
                copy = found[0][0]
                stack.push(found[0][1])
            else:
                (place := stack.enter_context(scratch())).joinpath("copy").mkdir()
                await self._snapshot.fill(place / "copy", self._sandbox)
                copy = await asyncio.to_thread(WorkingCopy, self._snapshot.tree, place)
            yield copy  # After an error or a cancellation it is in doubt, and is thrown away.
            self._idle.append((copy, stack.pop_all()))
        while len(self._idle) > self._most + 2:
            self._idle.pop(0)[1].close()


def _discard_all(idle: _Idle) -> None:
    for _, stack in idle:
        stack.close()
