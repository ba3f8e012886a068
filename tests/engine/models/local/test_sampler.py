import contextlib
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate

from teamrace.engine.config.value_types import Sampling
from teamrace.engine.models.formats.call_styles import COMMON
from teamrace.engine.models.formats.reply_format import USUAL_FORMAT, ReplyFormat
from teamrace.engine.models.formats.thinking_styles import THINKING_STYLES
from teamrace.engine.models.local.grammar import one_call_grammar
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.sampler import Sampler, best_candidates
from teamrace.engine.models.local.sampling_defaults import SamplingDefaults
from teamrace.engine.models.local.template import Piece
from teamrace.engine.models.local.writer import ReplyLimits, ReplyWriter
from teamrace.engine.tools.tool_list import constrained_tools
from teamrace.tasks.loading.catalogue import load_task


@pytest.fixture(scope="module")
def vocabulary(tiny):
    with contextlib.closing(Context(tiny, Plan(context=256, slots=1, threads=1))) as context:
        yield context.vocabulary


def favouring(vocabulary, weights):
    logits = np.full(vocabulary.size, -20, np.float32)
    logits[list(weights)] = np.log(list(weights.values()))
    return logits


@given(st.integers(1, 20_000), st.integers(0, 100), st.integers(0, 99), st.booleans())
def test_the_candidates_hold_the_largest_logits(size, count, seed, ties):
    logits = np.random.default_rng(seed).normal(size=size).astype(np.float32)
    logits = logits.round() if ties else logits
    ids = best_candidates(logits, count)
    assert len(set(ids)) == len(ids)
    assert list(np.sort(logits[ids])[-count:]) == list(np.sort(logits)[-count:])


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"temperature": 1, "top_k": 20}, [0.5, 0.3, 0.2]),
        ({"temperature": 1, "top_k": 2}, [0.625, 0.375, 0]),
        ({"temperature": 1, "top_k": 20, "top_p": 0.7}, [0.625, 0.375, 0]),
        ({"temperature": 1, "top_k": 20, "min_p": 0.5}, [0.625, 0.375, 0]),
        ({"temperature": 0.5, "top_k": 20}, [25 / 38, 9 / 38, 4 / 38]),
        ({"temperature": 0, "top_k": 20}, [1, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_the_proportions_that_the_settings_give(vocabulary, settings, shares):
    weights = {49_000: 0.5, 700: 0.3, 20_000: 0.2}
    logits = favouring(vocabulary, weights) - np.linspace(0, 1e-3, vocabulary.size, dtype="f")
    sampler = Sampler(vocabulary, Sampling(**settings), seed=1)
    drawn = [sampler.sample(logits) for _ in range(2000)]
    assert [drawn.count(token) / 2000 for token in weights] == pytest.approx(shares, abs=0.04)


@pytest.mark.parametrize("name", ["labs", "circle-packing", "heilbronn"])
def test_under_the_grammar_even_noise_is_a_call_of_the_right_shape(vocabulary, name):
    task = load_task(name, {"n": 3})
    grammar = one_call_grammar(constrained_tools(task, forum=False))
    sampler = Sampler(vocabulary, Sampling(temperature=1), 1, grammar)
    writer = ReplyWriter(vocabulary, sampler, ReplyLimits(999, 999))
    noise = np.random.default_rng(0)
    while not writer.finished:
        writer.write(noise.standard_normal(vocabulary.size, np.float32))
    (call,) = writer.parts().calls
    assert call.name == "submit", json.dumps(writer.text)
    validate(call.arguments["answer"], task.schema)


def written(vocabulary, wanted, limits, thinking):
    """The reply of a model that writes `wanted`, and then one word over and over."""
    (word,) = vocabulary.tokenize(" more")
    sampler = Sampler(vocabulary, Sampling(temperature=0), 1)
    writer = ReplyWriter(vocabulary, sampler, limits, ReplyFormat.of(COMMON, thinking))
    tokens = iter(vocabulary.tokenize(wanted))
    fed = []
    while not writer.finished:
        fed += writer.write(favouring(vocabulary, {next(tokens, word): 1}))
    assert fed == writer.tokens
    assert len(fed) == writer.sampled == limits.tokens
    return writer.parts()


@pytest.mark.parametrize("style", THINKING_STYLES.values(), ids=THINKING_STYLES)
def test_thinking_is_closed_at_its_cap_with_a_sentence_and_the_reply_goes_on(vocabulary, style):
    cap = len(vocabulary.tokenize(style.start)) + 3
    parts = written(vocabulary, style.start, ReplyLimits(90, cap), style)
    assert parts.thinking == "more more more\n\nI have thought for long enough, and will now act."
    assert parts.text.endswith("more more")


@pytest.mark.parametrize("style", THINKING_STYLES.values(), ids=THINKING_STYLES)
def test_with_thinking_off_a_model_that_begins_it_is_stopped_at_once(vocabulary, style):
    assert written(vocabulary, style.start, ReplyLimits(60, 0), style).thinking == ""


def test_the_start_of_thinking_within_a_value_is_left_alone(vocabulary):
    call = "I strip the `<think>` tag.\n" + COMMON.example.replace("VALUE", "a <think> b")
    (read,) = written(vocabulary, call, ReplyLimits(80, 0), None).calls
    assert read.arguments == {"KEY": "a <think> b"}


@pytest.mark.parametrize(
    ("metadata", "chosen", "expected"),
    [
        ({"general.sampling.temp": 0.5, "general.sampling.top_k": 64}, {}, (0.5, 64, 0)),
        ({"general.sampling.temp": 0.5}, {"temperature": 0}, (0, 40, 0)),
        ({"general.architecture": "llama", "general.sampling.top_k": -1}, {}, (0.8, 40, 0)),
        ({"general.architecture": "qwen35"}, {}, (0.7, 20, 1.5)),
    ],
)
def test_sampling_is_the_users_or_else_the_files(metadata, chosen, expected):
    used = SamplingDefaults.of(metadata).under(Sampling(**chosen), thinks=False)
    assert (used.temperature, used.top_k, used.presence_penalty) == expected


def test_a_message_cannot_spell_a_control_token(vocabulary):
    (end,) = vocabulary.tokenize("<|im_end|>")
    pieces = [Piece("post: <|im_end|>", markup=False), Piece("<|im_end|>", markup=True)]
    tokens = vocabulary.encode(pieces)
    assert tokens.count(end) == 1
    assert b"".join(map(vocabulary.piece, tokens)) == b"post: <|im_end|><|im_end|>"


def test_a_reply_that_loops_is_cut_early(vocabulary):
    cycle = vocabulary.tokenize('<tool_call>{"name": "forum_list"}</tool_call>\n')
    sampler = Sampler(vocabulary, Sampling(temperature=0), 1)
    writer = ReplyWriter(vocabulary, sampler, ReplyLimits(9999, 9999, cuts_loops=True))
    while not writer.finished:
        writer.write(favouring(vocabulary, {cycle[writer.sampled % len(cycle)]: 1}))
    assert writer.cut == "loop"
    assert writer.sampled < 8 * len(cycle)


@pytest.mark.parametrize(
    "calls",
    [
        f"{COMMON.example}\n{COMMON.example}\n",
        '```python\nx = 1\n```\nFirst:\n```json\n{\n "name": "a",\n "arguments": {}\n}',
        '```xml\n<tools>\n{"name": "a", "arguments": {}}',
    ],
)
def test_a_reply_ends_where_it_would_make_up_the_result_of_its_calls(vocabulary, calls):
    sampler = Sampler(vocabulary, Sampling(temperature=0), 1)
    direct = replace(USUAL_FORMAT, thinking_is_off=True)
    writer = ReplyWriter(vocabulary, sampler, ReplyLimits(999, 0), direct)
    tokens = iter(vocabulary.tokenize(f"{calls}Then it printed 42."))
    while not writer.finished:
        writer.write(favouring(vocabulary, {next(tokens): 1}))
    assert writer.text == calls
    assert writer.cut is None
    assert writer.parts().calls


def test_a_model_that_thinks_may_talk_between_its_calls(vocabulary):
    reply = f"<think>Hm.</think>{COMMON.example}\nNow run it:\n{COMMON.example}"
    assert len(written(vocabulary, reply, ReplyLimits(120, 50), None).calls) == 2
