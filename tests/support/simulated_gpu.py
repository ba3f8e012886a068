"""The real planner, scheduler and cache store, over a model of what a GPU and a disk would cost.

Nothing is computed or copied: each call only moves a clock on. Its figures are estimates.
"""

import heapq
import itertools
import math
import random
from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass

from support.instant import Repeater
from teamrace.engine.models.local import estimate, footprint
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.snapshots import Rows
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.protocol import Speaker
from teamrace.engine.models.turn_shape import (
    MEAN_REPLY,
    MEDIAN_REPLY,
    READ_PER_WRITTEN,
    REPLY_SIGMA,
)
from teamrace.engine.units import GIB

# Each is for a second. The planner's own module has the card's own rates.
BUS_BYTES, DISK_BYTES = 8 * GIB, 1.5 * GIB
HOST_COPY_BYTES, CPU_WEIGHT_BYTES, CPU_CACHE_BYTES = 5 * GIB, 50e9, 20e9
CPU_AGENT_SECONDS = 28e-3 / 27e9
"""For each parameter on the CPU, and each further agent."""

PREFIX, NOTE, TOOL_SECONDS = 2000, 1300, 3
HAND_OVER = 0.8
"""The share of its context at which an agent starts a new transcript."""


@dataclass
class Bytes:
    """Stands for a snapshot, or a part of one."""

    size: int
    rows: int = 0

    def __len__(self):
        return self.size

    def copy(self):
        return self


class Machine(Executor):
    """The clocks of the decode loop and of the cache store's thread."""

    def __init__(self):
        self.now = self.stalled = self.thread = 0.0

    def stall(self, seconds):
        self.now += seconds
        self.stalled += seconds

    def submit(self, job, *arguments):
        self.thread = max(self.thread, self.now)
        return Job(self, job(*arguments), self.thread)

    def write(self, offset, data):
        self.thread += len(data) / DISK_BYTES

    def read(self, offset, size):
        self.thread += size / DISK_BYTES
        return Bytes(size)

    def close(self):
        pass


@dataclass
class Job:
    machine: Machine
    value: object
    ends: float

    def done(self):
        return self.machine.now >= self.ends

    def result(self):
        self.machine.stall(max(0, self.ends - self.machine.now))
        return self.value


class Card:
    """A context, and the format of its snapshots."""

    has_rows, empty_state = True, Bytes(0)

    def __init__(self, shape, plan, machine):
        self.plan, self.format, self._machine = plan, self, machine
        self._row = footprint.token_bytes(shape.layers, plan)
        self._state = footprint.state_bytes(shape.layers)
        self._lengths = Counter()
        on_cpu = shape.layers[: max(0, shape.all_layers - plan.gpu_layers)]
        share = len(on_cpu) / len(shape.layers)
        cost = estimate.step_cost(shape, plan)
        self._agent = cost.agent * (1 - share) + share * shape.parameters * CPU_AGENT_SECONDS
        self._pass = cost.weights + sum(layer.weight_bytes for layer in on_cpu) / CPU_WEIGHT_BYTES
        # A CPU does the first agent's work while it waits for the weights.
        self._first_agent = share * shape.parameters * CPU_AGENT_SECONDS
        self._cached = cost.cached_token * (1 - share) + self._row * share / CPU_CACHE_BYTES
        self._prompt = shape.parameters * estimate.PROMPT_SECONDS_A_PARAMETER
        if plan.pool and plan.cache_type != "f16":
            raise ValueError("The model leaves out the conversion of a quantised shared cache.")
        # For a prompt, the weights that are on the CPU cross the bus.
        self._prompt_pass = sum(layer.weight_bytes for layer in on_cpu) / BUS_BYTES

    def decode(self, chunks):
        """Each gap between separate caches costs a pass, and so does each prompt beside replies."""
        gaps = sum(b.slot - a.slot > 1 for a, b in itertools.pairwise(chunks))
        seconds = self._pass * (1 if self.plan.pool else 1 + gaps) - self._first_agent
        for chunk in chunks:
            self._lengths[chunk.slot] = chunk.position + len(chunk.tokens)
            seconds += self._agent + chunk.position * self._cached
            if len(chunk.tokens) > 1:
                seconds += max(self._pass, len(chunk.tokens) * self._prompt) + self._prompt_pass
        self._machine.now += seconds
        return itertools.repeat(None)

    def save(self, slot, start=0):
        rows = self._lengths[slot] - start
        self._machine.stall((rows * self._row + self._state) / BUS_BYTES)
        return Bytes(rows * self._row + self._state, rows)

    send_off = save

    def restore(self, slot, snapshot):
        self._lengths[slot] = snapshot.rows
        self._machine.stall(len(snapshot) / BUS_BYTES)

    def share(self, source, slot, length, state):
        self._lengths[slot] += length
        self._machine.stall(len(state) / BUS_BYTES)

    def as_state_only(self, state):
        self._machine.thread += len(state) / HOST_COPY_BYTES
        return state

    def clear(self, slot):
        self._lengths[slot] = 0

    def split(self, snapshot):
        self._machine.thread += len(snapshot) / HOST_COPY_BYTES
        size = snapshot.rows * self._row
        return Rows(snapshot.rows, Bytes(size)), Bytes(len(snapshot) - size)

    def join(self, count, parts, state):
        size = sum(len(part.data) for part in parts) + len(state)
        self._machine.thread += size / HOST_COPY_BYTES
        return Bytes(size, count)


@dataclass
class Outcome:
    tokens_a_second: float
    stalled: float
    """The share of the time in which the card waited for cache."""
    bytes_an_hour: float
    loaded: float
    """How many agents were in a step, on average."""
    spread: float
    """How much more the best served team wrote than the worst served."""
    recomputed: bool


def simulate(shape, plan, agents, team_size, hours, seed=0):
    """Hours from the middle of a race, in which the agents are at all depths of their context."""
    machine, chance, prefix = Machine(), random.Random(seed), Prefix([0] * PREFIX)
    cache_store = CacheStore(plan.host_cap, plan.disk_cap, None, machine, lambda folder: machine)
    scheduler = Scheduler(Card(shape, plan, machine), cache_store)
    written, steps, due, order = Counter(), 0, [], itertools.count()
    for team, agent in (divmod(number, team_size) for number in range(agents)):
        speaker = Speaker(team=team, agent=agent, team_size=team_size)
        due.append((0, next(order), TokenSequence(speaker, prefix)))
    depths = [(number + 0.5) / agents for number in range(agents)]
    chance.shuffle(depths)
    for (_, _, transcript), depth in zip(due, depths, strict=True):
        history = int(depth * (HAND_OVER * plan.context - PREFIX))
        scheduler.ask(transcript, [0] * history, Repeater(1))
    while scheduler.busy:
        scheduler.step()
    machine.stalled = cache_store.bytes_written = scheduler.tokens_written = 0
    started, asked = machine.now, {}

    def ask(transcript):
        read = 1 + int(chance.expovariate(1 / (MEAN_REPLY * READ_PER_WRITTEN)))
        reply = min(
            plan.context // 4, 1 + int(chance.lognormvariate(math.log(MEDIAN_REPLY), REPLY_SIGMA))
        )
        if len(transcript.tokens) + read + reply > HAND_OVER * plan.context:
            scheduler.forget(transcript)
            transcript, read = TokenSequence(transcript.speaker, prefix), NOTE
        asked[transcript] = reply
        scheduler.ask(transcript, [0] * read, Repeater(reply))

    while machine.now - started < hours * 3600:
        while due and due[0][0] <= machine.now:
            ask(heapq.heappop(due)[2])
        if not scheduler.busy:
            machine.now = due[0][0]
            continue
        steps += 1
        for transcript in scheduler.step():
            written[transcript.speaker.team] += asked.pop(transcript)
            back = machine.now + chance.expovariate(1 / TOOL_SECONDS)
            heapq.heappush(due, (back, next(order), transcript))
    for transcript, reply in asked.items():
        written[transcript.speaker.team] += reply - transcript.writer.left
    return Outcome(
        tokens_a_second=scheduler.tokens_written / (machine.now - started),
        stalled=machine.stalled / (machine.now - started),
        bytes_an_hour=cache_store.bytes_written / hours,
        loaded=scheduler.tokens_written / steps,
        spread=max(written.values()) / min(written.values()) - 1,
        recomputed=scheduler.slots.overflowed,
    )
