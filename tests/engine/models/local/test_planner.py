import contextlib
import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.buffers import reported_buffers
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine.hardware import Gpu, Machine
from teamrace.engine.models.files.presets import PRESETS, default_preset
from teamrace.engine.models.files.sources import Source
from teamrace.engine.models.local import native
from teamrace.engine.models.local.footprint import agent_bytes, on_cards, on_gpu, on_host
from teamrace.engine.models.local.layout import lay_out, read_model
from teamrace.engine.models.local.model_choice import model_source
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.planner import (
    CONTEXT_FLOOR,
    GPU_OVERHEAD,
    Wishes,
    make_plan,
    smaller_plan,
    stored_bytes,
)
from teamrace.engine.units import GIB, MIB
from teamrace.verifiers.common.errors import UserError

QWEN = PRESETS["qwen3.8-27b"].shape


def machine(*sizes, ram=30, unified=False, backend="cuda"):
    frees = [int(size * GIB) - 512 * MIB for size in sizes if size]
    gpus = tuple(Gpu("card", free, free, unified, backend) for free in frees)
    return Machine(gpus=gpus, ram_free=ram * GIB, disk_free=500 * GIB, cores=8)


@pytest.mark.parametrize(
    ("vram", "backend", "layout"),
    [
        (16, "cuda", (False, False, "q8_0", 4)),
        (24, "cuda", (True, True, "f16", 11)),
        (48, "cuda", (True, True, "f16", 32)),
        (80, "cuda", (True, True, "f16", 32)),
        (24, "vulkan", (True, False, "q8_0", 6)),
        (80, "rocm", (True, False, "f16", 29)),
    ],
)
def test_a_hundred_agents_on_the_27b_have_a_plan_on_each_card(vram, backend, layout):
    plan = make_plan(QWEN, machine(vram, backend=backend), Wishes(agents=100))
    assert (plan.all_on_gpu, plan.pool > 0, plan.cache_type, plan.slots) == layout
    assert plan.context == CONTEXT_FLOOR <= plan.cells
    assert 0.9 * vram * GIB < on_gpu(QWEN, plan, backend).total + GIB < vram * GIB
    assert plan.host_cap + plan.fetch_cap + on_host(QWEN, plan).total < 30 * GIB
    assert stored_bytes(QWEN, plan, 100) < plan.host_cap + plan.disk_cap


def test_a_card_too_old_to_read_a_shared_cache_by_rows_gets_separate_ones():
    old = dataclasses.replace(machine(24), has_old_card=True)
    assert make_plan(QWEN, old, Wishes(agents=100)).pool == 0


@pytest.mark.parametrize(
    ("wish", "field", "value"),
    [
        ({"cache_type": "q4_0"}, "cache_type", "q4_0"),
        ({"cache_layout": "separate"}, "pool", 0),
        ({"slots": 3}, "slots", 3),
        ({"slots": 20}, "slots", 20),
    ],
)
def test_each_choice_can_be_overridden(wish, field, value):
    assert getattr(make_plan(QWEN, machine(24), Wishes(agents=100, **wish)), field) == value


@pytest.mark.slow
@given(st.lists(st.integers(2, 30), min_size=2, max_size=4), st.integers(1, 100))
def test_each_of_several_cards_holds_its_own_layers_and_buffers(sizes, agents):
    several = machine(*sizes)
    plan = make_plan(QWEN, several, Wishes(agents=agents))
    assert sum(layers for _, layers in plan.cards) == plan.gpu_layers
    for card, need in on_cards(QWEN, plan).items():
        assert need.compute > 100 * MIB
        assert need.total <= several.gpus[card].free - GPU_OVERHEAD


def test_a_second_card_is_used_only_if_it_is_needed():
    assert [card for card, _ in make_plan(QWEN, machine(8, 80), Wishes(agents=4)).cards] == [1]
    halves = make_plan(QWEN, machine(16, 16), Wishes(agents=100))
    assert halves.all_on_gpu
    assert len(halves.cards) == 2
    assert "2 GPUs" in halves.summary


@pytest.mark.parametrize(
    ("agents", "wanted", "tokens"), [(1, True, 2), (3, True, 0), (1, False, 0)]
)
def test_one_or_two_agents_get_the_draft_head(agents, wanted, tokens):
    assert make_plan(QWEN, machine(24), Wishes(agents, draft=wanted)).draft_tokens == tokens


def test_a_task_that_uses_the_gpu_is_left_some_of_it():
    def free(task, **settings):
        layout = lay_out("m", QWEN, RunConfig(task=task, agents=100, **settings), machine(24))
        return 24 * GIB - on_gpu(QWEN, layout.plan).total, layout.summary

    assert free("labs")[0] < 2 * GIB < 4 * GIB < free("labs", gpu=True)[0]
    assert "3.0 GiB of GPU memory left free" in free("kernel-mlp")[1]
    assert free("kernel-mlp", reserve_vram="1G")[0] < 3 * GIB


@pytest.mark.parametrize(
    ("vram", "agents", "name"), [(24, 100, "-iq4"), (24, 4, ""), (80, 100, "")]
)
def test_coarser_weights_are_the_default_only_where_they_pay_and_that_is_said(
    vram, agents, name, monkeypatch
):
    monkeypatch.setattr(Source, "locate", lambda source: None)
    config = RunConfig(task="labs", agents=agents)
    source = model_source(config, machine(vram))
    assert source.name == f"qwen3.8-27b{name}"
    warnings = lay_out(source.name, source.preset.shape, config, machine(vram)).warnings
    assert any("--model qwen3.8-27b takes" in text for text in warnings) == bool(name)


def test_finer_weights_that_are_here_or_named_are_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(Source, "locate", lambda source: None)
    named = RunConfig(task="labs", agents=100, model="qwen3.8-27b")
    assert model_source(named, machine(24)).quantisation == "Q4_K_M"
    monkeypatch.setattr(Source, "locate", lambda it: it.quantisation == "Q4_K_M" and tmp_path)
    assert model_source(RunConfig(task="labs", agents=100), machine(24)).name == "qwen3.8-27b"


def test_a_rounded_cache_is_shown_with_the_flag_that_avoids_it():
    layout = lay_out("m", QWEN, RunConfig(task="labs", agents=100), machine(24, backend="vulkan"))
    assert any("q8_0" in text and "--cache-type f16" in text for text in layout.warnings)


def test_a_few_agents_on_a_large_card_get_more_context():
    assert make_plan(QWEN, machine(80), Wishes(agents=6)).context == 131_072


@pytest.mark.slow
@given(st.integers(0, 100), st.integers(0, 20), st.integers(1, 1000))
def test_a_plan_leaves_the_reserve_and_keeps_the_floor(vram, reserve, agents):
    plan = make_plan(QWEN, machine(vram), Wishes(agents=agents, reserve_vram=reserve * GIB))
    assert on_gpu(QWEN, plan).total <= max(0, vram - reserve) * GIB
    assert plan.context >= CONTEXT_FLOOR
    assert 1 <= plan.slots <= agents


def test_a_model_that_fits_nowhere_is_refused():
    with pytest.raises(UserError, match="smaller model"):
        make_plan(QWEN, machine(0, ram=8), Wishes(agents=1))


def test_each_retry_needs_less_of_the_gpu_and_keeps_its_context():
    plans = [make_plan(QWEN, machine(24), Wishes(agents=100))]
    while plan := smaller_plan(QWEN, plans[-1]):
        assert on_gpu(QWEN, plan).total < on_gpu(QWEN, plans[-1]).total
        plans.append(plan)
    assert (plans[-1].gpu_layers, plans[-1].context) == (0, CONTEXT_FLOOR)


@pytest.mark.parametrize(
    ("vram", "name"), [(0, "tiny"), (6, "qwen3.5-4b"), (16, "qwen3.5-9b"), (24, "qwen3.8-27b")]
)
def test_the_default_model_is_the_largest_that_fits_on_the_gpu(vram, name):
    assert default_preset(machine(vram)).name == name


def test_the_27b_preset_has_the_cache_of_the_full_shape(full):
    plan = Plan(context=32_768, slots=1, threads=1, cache_type="q8_0")
    assert agent_bytes(QWEN, plan) == agent_bytes(read_model(full).shape, plan)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("tiny", {"context": 2048, "slots": 4, "flash_attention": False}),
        ("tiny", {"context": 8000, "slots": 2, "cache_type": "q8_0"}),
        ("hybrid", {"context": 8192, "slots": 8, "flash_attention": False}),
        ("hybrid", {"context": 32_768, "slots": 16, "cache_type": "q8_0"}),
        ("hybrid", {"context": 8192, "slots": 8, "pool": 32_768}),
        ("full", {"context": 32_768, "slots": 2, "cache_type": "q8_0"}),
    ],
)
def test_the_footprint_is_within_five_percent_of_llama_cpp_s_buffers(request, model, settings):
    path, plan = request.getfixturevalue(model), Plan(threads=1, **settings)
    native.log.clear()
    with contextlib.closing(native.Context(path, plan)):
        reported = reported_buffers()["host"]
    planned = on_host(read_model(path).shape, plan)
    assert (planned.cache, planned.total) == pytest.approx((reported.cache, reported.total), 0.05)
