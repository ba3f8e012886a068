import asyncio
import sys

import pytest

from support.local_model import BRIEF, ask, opened, running
from support.scripted import until
from teamrace.engine import child_processes
from teamrace.engine.models.protocol import (
    CallOpening,
    ContextFullError,
    Exchange,
    Input,
    Request,
    RequestFailedError,
    Speaker,
    Tool,
)


async def test_the_converted_model_knows_things_and_agents_do_not_mix(tiny, tmp_path):
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}
    async with running(tiny, tmp_path, loaded=2, sampling={"temperature": 0}) as model:
        replies = await asyncio.gather(
            *(
                ask(opened(model, number), f"What is the capital of {country}?", 24)
                for number, country in enumerate(capitals)
            )
        )
    for reply, capital in zip(replies, capitals.values(), strict=True):
        assert capital in reply.text
    assert sum(reply.usage.cached_tokens > 0 for reply in replies) == 2


async def test_agents_go_on_after_the_model_s_process_dies(hybrid, tmp_path):
    async with running(hybrid, tmp_path) as model:
        conversation, written = opened(model), []
        first = await ask(conversation, "One.")
        second = asyncio.create_task(ask(conversation, "Two.", 600, written.append))
        await until(lambda: written)
        model.child.process.kill()
        usage = (await second).usage
    assert usage.output_tokens == 600
    assert usage.cached_tokens == 0
    assert usage.input_tokens > first.usage.input_tokens + first.usage.output_tokens
    assert len(model.notices) == 1
    assert "Restarting" in model.notices[0]


async def test_a_prompt_past_the_context_is_refused_and_the_model_lives(hybrid, tmp_path):
    async with running(hybrid, tmp_path) as model:
        with pytest.raises(ContextFullError):
            await ask(opened(model), "word " * 2000)
        usage = (await ask(opened(model), "word " * 900, 500)).usage
    assert usage.input_tokens + usage.output_tokens == 1024
    assert not model.notices


async def test_a_load_that_runs_out_of_memory_is_tried_smaller(hybrid, tmp_path, monkeypatch):
    """The planner is told of memory that the model's process is not allowed to have."""
    limited = ["sh", "-c", 'ulimit -d 1500000; exec "$@"', "sh", sys.executable, "-m"]
    monkeypatch.setattr(child_processes, "python_module", lambda module: [*limited, module])
    settings = {"context": 262_144, "teams": 8, "team_size": 1}
    async with running(hybrid, tmp_path, **settings) as model:
        assert (await ask(opened(model), "Hello.")).usage.output_tokens == 12
    assert "ran out of memory. Trying CPU, 5 agents" in model.notices[0]
    assert model.info.speed.places < 8
    assert model.info.context == 262_144


async def test_a_held_model_writes_nothing_until_it_is_let_go(hybrid, tmp_path):
    async with running(hybrid, tmp_path) as model:
        written = []
        reply = asyncio.create_task(ask(opened(model), "One.", 900, written.append))
        await until(lambda: written)
        async with model.hold():
            before = len(written)
            await asyncio.sleep(0.5)
            assert len(written) == before
            assert not reply.done()
        assert (await reply).usage.output_tokens == 900


async def test_a_request_that_raises_fails_alone(hybrid, tmp_path):
    unusable = Tool(name="t", description="", parameters={"type": "array", "minItems": "many"})
    request = Request(inputs=[Input(text="Two.")], max_tokens=5, seed=1, must_call=[unusable])
    async with running(hybrid, tmp_path) as model:
        process = model.child.process
        conversation = opened(model)
        first = await ask(conversation, "One.")
        other = asyncio.create_task(ask(opened(model, 2), "Meanwhile.", 100))
        with pytest.raises(RequestFailedError, match="TypeError"):
            await conversation.reply(request, print)
        assert (await other).usage.output_tokens == 100
        assert (await ask(conversation, "Again.")).usage.input_tokens > first.usage.input_tokens
        assert model.child.process is process


async def test_a_reply_that_must_begin_a_call_does_and_the_cache_goes_on(tiny, tmp_path):
    request = Request(inputs=[Input(text="Hello.")], max_tokens=20, seed=1, opening=CallOpening())
    async with running(tiny, tmp_path, tool_calls="free") as model:
        conversation = opened(model)
        reply = await conversation.reply(request, lambda text: None)
        after = await ask(conversation, "Go on.")
    assert reply.raw.startswith('<tool_call>\n{"name": "')
    assert len(reply.calls) == 1
    assert after.usage.cached_tokens >= reply.usage.input_tokens + reply.usage.output_tokens - 1


@pytest.mark.parametrize("layout", ["shared", "separate"])
async def test_a_copy_has_its_agent_s_cache_and_leaves_the_agent_as_it_was(
    hybrid, tmp_path, layout
):
    def copy_of(agent):
        speaker = Speaker(team=1, agent=agent, team_size=6, is_copy=True)
        return model.open(BRIEF, speaker, [Exchange(inputs=[Input(text="One.")], reply=first)])

    settings = {"loaded": 1, "cache_layout": layout, "sampling": {"temperature": 0}}
    async with running(hybrid, tmp_path, **settings) as model:
        agent, twin = opened(model, 1), opened(model, 2)
        first = await ask(twin, "One.")
        await ask(agent, "One.")
        loaded = await ask(copy_of(1), "Why?")
        stored = await ask(copy_of(2), "Why?")
        afresh = await ask(copy_of(3), "Why?")
        written = []
        second = asyncio.create_task(ask(agent, "Two.", 300, written.append))
        await until(lambda: written)
        in_mid_reply = await ask(copy_of(1), "Why?")
        assert (await second).token_ids == (await ask(twin, "Two.", 300)).token_ids
    known = first.usage.input_tokens + first.usage.output_tokens - 1
    assert loaded.usage.cached_tokens == stored.usage.cached_tokens == known
    assert afresh.usage.cached_tokens < first.usage.input_tokens
    assert loaded.token_ids == stored.token_ids == afresh.token_ids
    assert in_mid_reply.usage.cached_tokens > known
