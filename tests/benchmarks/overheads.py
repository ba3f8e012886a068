"""What teamrace itself costs, around the model. Run it with `make overheads` on an idle machine."""

import asyncio
import contextlib
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import llama_cpp
import numpy as np

from support.scripted import Race, call
from teamrace.engine.bench.workload import SAMPLING
from teamrace.engine.collector import collect_rarely
from teamrace.engine.models.files.download import obtain_quietly
from teamrace.engine.models.local import sampler
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.local.writer import ReplyLimits, ReplyWriter
from teamrace.engine.models.protocol import Speaker
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox

SEQUENCES, VOCABULARY = 16, 250_000


class Clock:
    def __init__(self):
        self.seconds = 0

    def around(self, function):
        def timed(*arguments):
            started = time.perf_counter()
            result = function(*arguments)
            self.seconds += time.perf_counter() - started
            return result

        return timed


def python_per_step(context):
    """A whole step with real replies, less its time in llama_decode and in sampling."""
    apart, scheduler, prefix = Clock(), Scheduler(context, CacheStore(0, 0, Path())), Prefix([1000])
    llama_cpp.llama_decode = apart.around(llama_cpp.llama_decode)
    for number in range(SEQUENCES):
        chooser = sampler.Sampler(context.vocabulary, SAMPLING, number)
        chooser.sample = apart.around(chooser.sample)
        limits = ReplyLimits(tokens=400, thinking=400)
        agent = TokenSequence(Speaker(team=number, agent=1, team_size=1), prefix)
        scheduler.ask(agent, [2000 + number], ReplyWriter(context.vocabulary, chooser, limits))
    own = []
    while scheduler.busy:
        apart.seconds, started = 0, time.perf_counter()
        scheduler.step()
        own.append(time.perf_counter() - started - apart.seconds)
    print(f"Python per step, {SEQUENCES} sequences: {1000 * statistics.median(own):.2f} ms")


def sampling(context):
    rows = 3 * np.random.default_rng(0).standard_normal((SEQUENCES, VOCABULARY), np.float32)
    chooser, each = sampler.Sampler(context.vocabulary, SAMPLING, 0), []
    for function in (chooser.sample, np.max):
        started = time.perf_counter()
        for row in [*rows] * 200:
            function(row)
        each.append(f"{(time.perf_counter() - started) / (200 * SEQUENCES) * 1e6:.0f} µs")
    print(f"Sampling one of {VOCABULARY:,} tokens: {each[0]} (only reading them: {each[1]})")


async def engine(agents, turns):
    replies = [
        call("write_file", path="a.py", content="x = 1\n" * 50),
        call("read_file", path="a.py"),
        call("forum_post", title="A result", body="What I changed. " * 20),
        call("forum_list"),
        call("forum_read", id=1),
    ]

    def script(speaker, turn, request):
        return "I will try the next idea. " * 8 + replies[turn % len(replies)]

    with tempfile.TemporaryDirectory() as folder:
        race = Race(Path(folder), script, teams=agents // 10, team_size=10, agent_turns=turns)
        marks = []

        def mark_first_and_last(state, event):
            if event.type == "turn" and state.spent.turns in (1, agents * turns):
                marks.append(time.process_time())

        race.listener = mark_first_and_last
        state = (await race).state
    assert state.status == "finished", state.reason
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    rate = state.spent.turns / state.elapsed()
    print(f"Engine, {agents:,} agents: {rate:,.0f} turns/s, peak memory {peak:.0f} MiB")
    each = 1e6 * (marks[-1] - marks[0]) / state.spent.turns
    print(f"  A turn takes {each:.0f} µs of the engine's CPU")


def long_reply(context, tokens=8000):
    """The writer's own time, with the check for loops, while a call holds a long file."""
    code = "".join(f"total_{n} = compute({n}, {n * n})\n" for n in range(tokens))
    written = context.vocabulary.tokenize(call("write_file", path="a.py", content=code))[:tokens]
    chooser = sampler.Sampler(context.vocabulary, SAMPLING, 0)
    chooser.sample = lambda token: token
    limits = ReplyLimits(tokens=2 * tokens, thinking=0, cuts_loops=True)
    writer = ReplyWriter(context.vocabulary, chooser, limits)
    started = time.process_time()
    for token in written:
        writer.write(token)
    assert not writer.finished, writer.failure
    each = 1e6 * (time.process_time() - started) / tokens
    print(f"Following a reply of {tokens:,} tokens: {each:.0f} µs a token")


async def sandbox():
    box, starts, ends = Sandbox(), [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(100):
            asked = time.time()
            result = await box.run(["bash", "-c", "echo $EPOCHREALTIME"], Path(folder), Limits())
            ends.append(1000 * (time.time() - asked))
            starts.append(1000 * (float(result.output) - asked))
    start, end = map(statistics.median, (starts, ends))
    print(f"A sandboxed command runs after {start:.1f} ms, and its result is back at {end:.1f} ms")


if __name__ == "__main__":
    collect_rarely()
    if sys.argv[1:] == ["engine"]:
        sys.exit(asyncio.run(engine(100, turns=30)))
    asyncio.run(sandbox())
    asyncio.run(engine(100, turns=30))
    asyncio.run(engine(1000, turns=30))
    plan = Plan(context=512, slots=SEQUENCES, threads=2)
    with contextlib.closing(Context(obtain_quietly("hybrid"), plan)) as context:
        python_per_step(context)
        sampling(context)
        long_reply(context)
