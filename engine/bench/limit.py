"""The least time in which llama.cpp could compute a workload, however it were scheduled.

Only the tokens that must be computed count. Every step has the number of agents that is cheapest
for each, a prompt joins a step that runs anyway, and swaps, sampling and pauses are free. Each
token costs the least that one at its depth was ever seen to, since noise only ever adds time.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from teamrace.engine.bench.workload import Timing, Trial, Workload
from teamrace.engine.models.local.batch import MAX_BATCH, Chunk
from teamrace.engine.models.local.native import Context, LoadError
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.snapshots import NOTHING

_STRETCH = 128
_STEPS = 8
"""In each stretch of a reply, each size of step is timed this often. The rest of it is read."""


@dataclass
class Costs:
    """The seconds that a token was seen to take, each with the depth at which that began."""

    seen: list[tuple[int, float]] = field(default_factory=list)

    def least(self, depth: int) -> float:
        """A token costs no less for being deeper, so all timings from this depth on count."""
        start = max((at for at, _ in self.seen if at <= depth), default=0)
        return min(seconds for at, seconds in self.seen if at >= start)


def time_limit(trial: Trial) -> Timing:
    """In the fastest of the cache's layouts and the kinds of attention."""
    timings = []
    for plan in _variants(trial.plan):
        try:
            context = Context(trial.model, plan)
        except LoadError:
            if plan == trial.plan:
                raise
            continue  # What does not fit is no way to serve.
        with contextlib.closing(context):
            stopwatch = _Stopwatch(context, trial.workload)
            stopwatch.take_turns()
        layout = "a shared cache" if plan.pool else "separate caches"
        attention = "flash" if plan.flash_attention else "plain"
        timings.append(
            Timing(
                seconds=least_seconds(trial.workload, stopwatch.reading, stopwatch.writing),
                prompt_tokens=trial.workload.prompt_tokens,
                output_tokens=trial.workload.output_tokens,
                flags=f"{layout}, {attention} attention",
            )
        )
    return min(timings, key=lambda timing: timing.seconds)


def least_seconds(work: Workload, reading: Costs, writing: Costs) -> float:
    seconds = 0.0 if work.history else work.prefix * reading.least(0)
    for agent in range(work.agents):
        depth = work.start
        for turn in range(work.turns):
            seconds += work.tokens_in * reading.least(depth)
            depth += work.tokens_in
            end = depth + work.reply_length(agent, turn)
            for start in range(depth, end, _STRETCH):
                seconds += min(_STRETCH, end - start) * writing.least(start)
            depth = end
    return seconds


def _variants(plan: Plan) -> Iterator[Plan]:
    for pool in (0, plan.pool or plan.cells):
        for flash in (True, False) if plan.cache_type == "f16" else (True,):
            yield plan.model_copy(update={"pool": pool, "flash_attention": flash})


class _Stopwatch:
    """Takes one agent in each slot through turns of the mean length, all in step."""

    def __init__(self, context: Context, work: Workload) -> None:
        self.reading = Costs()
        self.writing = Costs()
        self._full_steps = Costs()
        self._context = context
        self._work = work
        self._slots = range(context.plan.slots)
        self._depth = 0
        self._turn_start = 0
        """Reading is noted at this depth, so that a short chunk never stands alone as the last."""

    def take_turns(self) -> None:
        work = self._work
        self._start()
        self._read_in_turn(work.start - work.prefix)
        for _ in range(work.turns):
            self._turn_start = depth = self._depth
            seconds = self._read_together(work.tokens_in) / len(self._slots)
            for done in range(0, work.tokens_out, _STRETCH):
                self._write(min(_STRETCH, work.tokens_out - done))
            # The step that it joins writes a reply's first token, and is counted as writing.
            seconds -= self._full_steps.least(depth + work.tokens_in)
            self.reading.seen.append((depth, max(0, seconds) / work.tokens_in))

    def _start(self) -> None:
        """Give every slot the prefix."""
        context, prefix = self._context, self._work.prefix
        context.warm_up()
        shares = context.plan.pool and context.format.has_rows
        self._read(0, prefix)
        for slot in self._slots[1:]:
            if shares:
                context.share(0, slot, prefix, NOTHING)
            else:
                context.restore(slot, context.save(0))
        self._depth = prefix

    def _write(self, count: int) -> None:
        """A full step is not always the cheapest: some CPUs are quickest with one agent."""
        start, end = self._depth, self._depth + count
        agents = len(self._slots)
        while agents and self._depth < end:
            steps = min(_STEPS, end - self._depth)
            for step in range(steps):
                seconds = self._time(self._slots[:agents], self._depth + step, 1)
                self.writing.seen.append((start, seconds / agents))
                if agents == len(self._slots):
                    self._full_steps.seen.append((start, seconds / agents))
            for slot in self._slots[agents:]:
                self._read(slot, steps)
            self._depth += steps
            agents //= 2
        self._read_in_turn(end - self._depth)

    def _read_together(self, count: int) -> float:
        """Return the seconds that it took."""
        most = MAX_BATCH // len(self._slots)
        seconds = sum(
            self._time(self._slots, self._depth + done, min(most, count - done))
            for done in range(0, count, most)
        )
        self._depth += count
        return seconds

    def _read_in_turn(self, count: int) -> None:
        for slot in self._slots:
            self._read(slot, count)
        self._depth += count

    def _read(self, slot: int, count: int) -> None:
        most = self._context.plan.micro_batch
        for done in range(0, count, most):
            size = min(most, count - done)
            seconds = self._time([slot], self._depth + done, size)
            self.reading.seen.append((self._turn_start, seconds / size))

    def _time(self, slots: Sequence[int], position: int, count: int) -> float:
        chunks = [Chunk(n, position, self._work.filler(n + position, count), True) for n in slots]
        started = time.perf_counter()
        self._context.decode(chunks)
        return time.perf_counter() - started
