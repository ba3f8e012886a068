"""Stand-ins that compute nothing, for what the scheduler does around llama.cpp."""

from collections import defaultdict
from concurrent.futures import Executor, Future

import numpy as np

from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.snapshots import Rows


def as_bytes(numbers):
    return np.array(numbers, np.int32).view(np.uint8)


class TokenSnapshots:
    """A row is its token, and the state is the last four bytes."""

    has_rows = True

    def split(self, snapshot):
        return Rows(len(snapshot) // 4 - 1, snapshot[:-4]), snapshot[-4:]

    def join(self, count, parts, state):
        joined = np.concatenate([*(part.data for part in parts), state])
        assert len(joined) == 4 * count + 4
        return joined


class InstantContext:
    """Its cache is the tokens themselves, so a wrong position or a mixed-up slot shows.

    Its recurrent state is their sum, so a state that is joined to the wrong rows shows too.
    """

    format, empty_state = TokenSnapshots(), as_bytes([-1])

    def __init__(self, slots, context=1 << 20, **plan):
        self.plan = Plan(context=context, slots=slots, threads=1, **plan)
        self.cache, self.states = defaultdict(list), defaultdict(int)
        self.batch = []
        self._shared = {}

    def decode(self, chunks):
        self.batch = chunks
        for chunk in chunks:
            assert chunk.position == len(self.cache[chunk.slot])
            self.cache[chunk.slot] += chunk.tokens
            self.states[chunk.slot] += sum(chunk.tokens)
        self._check_room()
        return [self.cache[chunk.slot] for chunk in chunks if chunk.wants_logits]

    def save(self, slot, start=0):
        assert self.states[slot] == sum(self.cache[slot])
        return as_bytes([*self.cache[slot][start:], self.states[slot]])

    send_off = save

    def restore(self, slot, snapshot):
        *self.cache[slot], self.states[slot] = snapshot.view(np.int32).tolist()
        self._check_room()

    def share(self, source, slot, length, state):
        self.cache[slot] = self.cache[source][:length] + self.cache[slot]
        self.states[slot] = int(state.view(np.int32)[0])
        if source != slot:
            self._shared[slot] = self._shared[source] = length

    def as_state_only(self, state):
        return state

    def clear(self, slot):
        self.cache[slot], self.states[slot] = [], 0
        self._shared.pop(slot, None)

    def _check_room(self):
        if self.plan.pool:
            counted_again = sum(self._shared.values()) - max(self._shared.values(), default=0)
            assert sum(map(len, self.cache.values())) - counted_again <= self.plan.pool


class AtOnce(Executor):
    """Does each job as it is submitted, so that a test's order of events is fixed."""

    def submit(self, job, *arguments):
        future = Future()
        future.set_result(job(*arguments))
        return future


class Repeater:
    """Writes one token a number of times, and keeps what it saw last."""

    def __init__(self, count, token=1):
        self.left, self.token = count, token

    @property
    def finished(self):
        return not self.left

    def write(self, logits):
        self.left -= 1
        self.seen = logits
        return [self.token]
