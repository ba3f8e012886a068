"""The scheduler's choices, with a context that computes nothing."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.instant import AtOnce, InstantContext, Repeater
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.slots import GAP_STEPS
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.protocol import Speaker
from teamrace.engine.units import GIB


def race(sizes, slots, room=GIB, worker=None, **plan):
    context, prefix = InstantContext(slots, **plan), Prefix([7] * 20)
    agents = [
        TokenSequence(Speaker(team=team, agent=agent, team_size=size), prefix)
        for team, size in enumerate(sizes)
        for agent in range(size)
    ]
    return context, Scheduler(context, CacheStore(room, 0, None, worker or AtOnce())), agents


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "slots"), [([10] * 10, 4), ([3] * 8, 8), ([1, 5, 10, 2], 4), ([10, 1, 1, 1, 5], 3)]
)
def test_teams_get_equal_shares_however_long_their_replies_are(sizes, slots):
    _, scheduler, agents = race(sizes, slots)
    chance, written = random.Random(0), Counter()

    def ask(agent):
        longest = [60, 600, 16_000][agent.speaker.team % 3]
        scheduler.ask(agent, [2], Repeater(chance.randint(longest // 2, longest)))

    for agent in agents:
        ask(agent)
    for _ in range(4000 * len(agents) // slots):
        for agent in scheduler.step():
            ask(agent)
    for agent in agents:
        written[agent.speaker.team] += agent.tokens.count(1) / agent.speaker.team_size
    assert max(written.values()) < 1.1 * min(written.values())
    assert min(agent.tokens.count(1) for agent in agents) > 1000


def test_teammates_write_one_after_another_and_their_replies_are_not_cut():
    _, scheduler, agents = race([4] * 3, slots=1)
    for agent in agents:
        scheduler.ask(agent, [2], Repeater(300))
    order = []
    while scheduler.busy:
        order += [agent.speaker.team for agent in scheduler.step()]
    assert order[:9] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert scheduler.slots.swaps == len(agents) - 1


def test_the_others_write_on_while_an_agent_s_cache_is_on_its_way():
    class Held(AtOnce):
        def submit(self, job, *arguments):
            future = super().submit(job, *arguments)
            future.done = lambda: self.is_done
            return future

        is_done = True

    _, scheduler, (first, second, third) = race([3], slots=2, worker=(worker := Held()))
    for agent in (first, second, third):
        scheduler.ask(agent, [2], Repeater(1))
        while scheduler.busy:
            scheduler.step()
    stored = next(agent for agent in (first, second) if agent.slot is None)
    worker.is_done = False
    scheduler.ask(third, [2], Repeater(99))
    scheduler.ask(stored, [2], Repeater(99))
    scheduler.step(), scheduler.step()
    assert scheduler.running == [third]
    assert third.writer.left == 97
    worker.is_done = True
    scheduler.step()
    assert scheduler.running == [third, stored]


@given(st.integers(2, 6), st.integers(1, 3), st.randoms(use_true_random=True))
def test_a_shared_cache_is_never_overfilled_and_nothing_is_computed_twice(slots, blocks, chance):
    """The stand-in context asserts the first. Transcripts outgrow the pool as they are written."""
    _, scheduler, agents = race([3, 1, 4], slots, context=256, pool=256 * blocks)
    idle, marks = list(agents), {agent: 10 + number for number, agent in enumerate(agents)}
    while idle or scheduler.busy:
        if idle and chance.random() < 0.3:
            agent = idle.pop(chance.randrange(len(idle)))
            writer = Repeater(chance.randint(1, 60), marks[agent])
            scheduler.ask(agent, [marks[agent]] * chance.randint(1, 30), writer)
        for agent in scheduler.step() if scheduler.busy else ():
            assert agent.writer.seen == agent.tokens[:-1]
            idle += [agent] * (len(agent.tokens) < 160)
    assert scheduler.tokens_computed == 20 + sum(len(agent.tokens) - 21 for agent in agents)


def test_a_shared_cache_holds_the_prefix_once():
    _, scheduler, agents = race([6], slots=6, context=64, pool=100)
    for agent in agents:
        scheduler.ask(agent, [2], Repeater(9))
    for _ in range(5):
        scheduler.step()
    assert len(scheduler.running) == 6  # Six prefixes of their own would take 120 tokens.


@given(
    st.integers(1, 5),
    st.sampled_from([0, 400, GIB]),
    st.sampled_from([0, 1 << 23]),
    st.randoms(use_true_random=True),
)
def test_every_agent_writes_on_its_own_transcript_whatever_happens(slots, room, pool, chance):
    _, scheduler, idle = race([3, 1, 4], slots, room, pool=pool)
    marks, asked = {agent: 10 + number for number, agent in enumerate(idle)}, []
    for _ in range(400):
        if idle and chance.random() < 0.1:
            asked.append(agent := idle.pop(chance.randrange(len(idle))))
            writer = Repeater(chance.choice([1, 30, 300]), marks[agent])
            scheduler.ask(agent, [marks[agent]] * chance.choice([1, 9, 700]), writer)
        if asked and chance.random() < 0.005:
            scheduler.forget(asked.pop(chance.randrange(len(asked))))
        for agent in scheduler.step() if scheduler.busy else ():
            assert agent.writer.seen == agent.tokens[:-1]
            idle.append(asked.pop(asked.index(agent)))
    if room == GIB:
        assert not scheduler.slots.overflowed


def test_an_agent_in_a_tool_gives_up_its_slot_and_nothing_is_computed_twice():
    _, scheduler, agents = race([2], slots=1)
    for agent in agents * 3:
        scheduler.ask(agent, [2] * 10, Repeater(5))
        while scheduler.busy:
            scheduler.step()
    assert scheduler.tokens_computed == 20 + 2 * (3 * 15 - 1)


def test_a_long_prompt_is_computed_in_chunks_while_others_write():
    context, scheduler, (writer, reader) = race([2], slots=2)
    scheduler.ask(writer, [2], Repeater(999))
    scheduler.step(), scheduler.step()
    scheduler.ask(reader, [2] * 5000, Repeater(1))
    steps = []
    while not steps or reader in scheduler.running:
        scheduler.step()
        steps.append([len(chunk.tokens) for chunk in context.batch])
    assert steps == [[1, 512]] * 9 + [[1, 392]]


def test_a_gap_between_slots_is_closed():
    context, scheduler, agents = race([4], slots=4)
    for agent, length in zip(agents, [99, 1, 99, 99], strict=True):
        scheduler.ask(agent, [2], Repeater(length))
    for steps, slots in [(3, [0, 2, 3]), (GAP_STEPS, [0, 1, 2])]:
        for _ in range(steps):
            scheduler.step()
        assert [chunk.slot for chunk in context.batch] == slots
