"""The real draft head, on a random model that it can often predict."""

import asyncio
import contextlib

import pytest

from support.local_model import ask, opened, running
from support.logits import Greedy, greedy_reply
from support.scripted import until
from teamrace.engine.models.local import drafting as module
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.drafting import Drafting
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence
from teamrace.engine.models.protocol import Speaker

PLAIN = Plan(context=512, slots=1, threads=2)
DRAFTED = PLAIN.model_copy(update={"draft_tokens": 2})


def test_guesses_are_both_kept_and_taken_back_and_the_output_is_unchanged(drafting):
    plain, drafted = (greedy_reply(drafting, plan, 150) for plan in (PLAIN, DRAFTED))
    assert drafted.tokens == plain.tokens
    assert len(set(plain.tokens)) > 100
    assert 0.1 * drafted.guessed < drafted.accepted < 0.9 * drafted.guessed


@pytest.mark.parametrize("temperature", [0, 1])
async def test_two_agents_write_the_same_over_several_turns(drafting, tmp_path, temperature):
    async def talk(conversation, topic):
        return [(await ask(conversation, f"{topic} {n}", 40)).token_ids for n in range(2)]

    written = {}
    for draft in ("auto", "off"):
        settings = {"teams": 1, "team_size": 2, "sampling": {"temperature": temperature}}
        async with running(drafting, tmp_path, draft=draft, **settings) as model:
            talks = (talk(opened(model, n), topic) for n, topic in enumerate(("Cats", "Ships")))
            written[draft] = await asyncio.gather(*talks)
        assert ("draft head" in model.info.plan) == (draft == "auto")
        assert not model.notices
    assert written["auto"] == written["off"]


def write_with(path, spoil, length=120):
    """`spoil` is given the context and the drafting, and returns the clock to use."""
    remarks, writer = [], Greedy(length)
    with contextlib.closing(Context(path, DRAFTED)) as context:
        drafting = Drafting(context, remarks.append, spoil(context))
        scheduler = Scheduler(context, CacheStore(0, 0, None), drafting)
        speaker = Speaker(team=1, agent=1, team_size=1)
        scheduler.ask(TokenSequence(speaker, Prefix(range(300, 340))), [500, 600], writer)
        while scheduler.busy:
            scheduler.step()
    assert writer.tokens == greedy_reply(path, PLAIN, length).tokens
    return drafting.is_on, remarks


@pytest.mark.parametrize(("cost", "stays"), [(1, True), (4, False)])
def test_it_measures_itself_and_stops_if_it_is_slower(drafting, monkeypatch, cost, stays):
    monkeypatch.setattr(module, "TRIAL_STEPS", 30)

    def clock_of(context):
        """A step with guesses takes `cost` seconds, and one without takes one."""
        steps, decode = [], context.decode
        context.decode = lambda chunks: steps.append(chunks[0].drafted) or decode(chunks)
        return lambda: sum(cost if drafted else 1 for drafted in steps)

    is_on, (remark,) = write_with(drafting, clock_of)
    assert is_on == stays
    assert "times as fast" in remark
    assert ("now off" in remark) != stays


def test_a_cache_that_cannot_be_rewound_is_computed_again_without_guesses(drafting):
    def refuse(context):
        context.rewind = lambda slot, length: False
        return lambda: 0

    is_on, (remark,) = write_with(drafting, refuse, length=20)
    assert not is_on
    assert "could not be rewound" in remark


async def test_a_process_that_dies_starts_again_without_the_draft_head(drafting, tmp_path):
    async with running(drafting, tmp_path, teams=1, team_size=1) as model:
        written = []
        reply = asyncio.create_task(ask(opened(model), "One.", 300, written.append))
        await until(lambda: written)
        model.child.process.kill()
        assert (await reply).usage.output_tokens == 300
    assert "without its draft head" in model.notices[-1]
    assert "draft" not in model.info.plan
