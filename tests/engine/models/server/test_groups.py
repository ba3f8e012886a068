"""Agents take turns in groups, on simulated servers whose time passes at once."""

import asyncio
import random
import selectors
from collections import Counter

import pytest

from teamrace.engine.models.protocol import Speaker, Usage
from teamrace.engine.models.server.group import Group

PREFIX, TOKENS_IN, TOKENS_OUT = 2000, 500, 1000
READ_A_SECOND, WRITE_A_SECOND = 2000, 50


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer."""

    now = 0

    def __init__(self):
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "All wait for each other."
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


class Server:
    """It writes `slots` replies at once, and keeps the transcripts that it served last."""

    def __init__(self, slots, holds, miss_chance=0, tells=True, hides_thinking=False):
        self.slots = asyncio.Semaphore(slots)
        self.holds = holds
        self.miss_chance = miss_chance
        self.tells = tells
        self.hides_thinking = hides_thinking
        self.cache = {}
        self.computed = 0
        self.chance = random.Random(0)

    async def answer(self, speaker, prompt, visit):
        async with self.slots:
            cached = self.cache.pop(speaker, PREFIX)
            if self.chance.random() < self.miss_chance:
                cached = PREFIX
            self.cache[speaker] = prompt + TOKENS_OUT
            while len(self.cache) > self.holds:
                del self.cache[next(iter(self.cache))]
            self.computed += prompt - cached
            writing = TOKENS_OUT / WRITE_A_SECOND * self.chance.uniform(0.5, 1.5)
            unseen = 0.9 * writing if self.hides_thinking else 0
            await asyncio.sleep((prompt - cached) / READ_A_SECOND + unseen)
            visit.note_text()
            await asyncio.sleep(writing - unseen)
            self.cache[speaker] = self.cache.pop(speaker, PREFIX)
        reported = cached if self.tells else 0
        usage = Usage(input_tokens=prompt, cached_tokens=reported, output_tokens=TOKENS_OUT)
        visit.note_usage(usage, tells_of_cache=self.tells)


def race(server, sizes=(4,) * 8, seconds=4000, tool_seconds=lambda speaker: 1):
    """Return the group, and each team's turns for each member."""
    group = Group()
    turns = Counter()

    async def agent(speaker):
        prompt = PREFIX + TOKENS_IN
        while True:
            async with group.visit(speaker) as visit:
                await server.answer(speaker, prompt, visit)
            turns[speaker.team] += 1 / speaker.team_size
            prompt += TOKENS_OUT + TOKENS_IN
            await asyncio.sleep(tool_seconds(speaker))

    async def everyone():
        agents = [
            asyncio.create_task(agent(Speaker(team=team, agent=member, team_size=size)))
            for team, size in enumerate(sizes)
            for member in range(size)
        ]
        done, _ = await asyncio.wait(agents, timeout=seconds)
        assert not done

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        runner.run(everyone())
    return group, turns


def test_a_small_cache_is_not_read_again_each_turn():
    grouped = Server(slots=4, holds=4)
    blind = Server(slots=4, holds=4, tells=False)
    group, turns = race(grouped)
    blind_group, blind_turns = race(blind)
    assert group.size.limit in (4, 5)
    assert blind_group.size.limit is None
    assert turns.total() > 1.1 * blind_turns.total()
    assert grouped.computed / turns.total() < blind.computed / blind_turns.total() / 3


def test_teams_of_any_size_get_the_same_for_each_member():
    _, turns = race(Server(slots=4, holds=4), sizes=(1, 1, 5, 10, 15), seconds=12_000)
    assert max(turns.values()) < 1.3 * min(turns.values())


def test_the_group_grows_to_what_the_cache_holds():
    group, _ = race(Server(slots=4, holds=12), seconds=8000)
    assert 8 <= group.size.limit <= 15


@pytest.mark.parametrize(
    ("habits", "least_share"),
    [
        ({"slots": 4}, 1),
        ({"slots": 32}, 1),
        ({"slots": 32, "miss_chance": 0.1}, 0.95),
        ({"slots": 32, "miss_chance": 0.8}, 0.9),
        ({"slots": 32, "miss_chance": 0.8, "hides_thinking": True}, 0.85),
    ],
)
def test_a_server_that_holds_everyone_stays_as_busy(habits, least_share):
    _, turns = race(Server(holds=32, **habits), seconds=1500)
    _, blind_turns = race(Server(holds=32, tells=False, **habits), seconds=1500)
    assert turns.total() >= least_share * blind_turns.total()


def test_an_agent_in_a_long_tool_call_gives_up_its_place():
    def tool_seconds(speaker):
        return 1000 if speaker.team < 4 else 1

    group, turns = race(Server(slots=4, holds=4), tool_seconds=tool_seconds)
    _, blind_turns = race(Server(slots=4, holds=4, tells=False), tool_seconds=tool_seconds)
    assert group.size.limit
    assert turns.total() > blind_turns.total()


async def test_a_place_is_freed_by_a_failure_a_cancellation_and_the_end_of_a_transcript():
    group = Group()
    group.size.limit = 1
    first, second, third = (Speaker(team=team, agent=1, team_size=1) for team in (1, 2, 3))

    async def ask(speaker, fault=None):
        async with group.visit(speaker):
            if fault:
                raise fault

    await ask(first)
    cancelled = asyncio.create_task(ask(second))
    failing = asyncio.create_task(ask(third, OSError()))
    await asyncio.sleep(0)
    assert not failing.done()
    group.forget(first)
    cancelled.cancel()
    await asyncio.wait([cancelled, failing])
    assert isinstance(failing.exception(), OSError)
    assert not group._places
    assert not group._waiting
