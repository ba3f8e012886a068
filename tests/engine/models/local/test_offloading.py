"""Layers on real ggml devices: other processes, reached through llama.cpp's RPC backend."""

import contextlib
import dataclasses
import json
import socket

import pytest

from support.buffers import reported_buffers
from support.local_model import ask, opened, running
from support.logits import Turns, compared
from support.processes import free_port, teamrace
from support.rpc_device import rpc_device
from teamrace.engine.machine import devices, hardware
from teamrace.engine.machine.hardware import inspect_machine
from teamrace.engine.models.local import native
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.drafting import Drafting
from teamrace.engine.models.local.footprint import on_cards
from teamrace.engine.models.local.layout import read_model
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.planner import GPU_OVERHEAD
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.units import GIB, MIB
from teamrace.verifiers.common.errors import UserError

ALL = {"gpu_layers": 9, "all_on_gpu": True}


@pytest.fixture(scope="session")
def two_devices():
    """llama.cpp never forgets a device, so these stay until the tests end."""
    with rpc_device() as first, rpc_device() as second:
        yield first, second


@pytest.fixture
def cards(two_devices, monkeypatch):
    monkeypatch.setenv(devices.RPC_VARIABLE, ",".join(two_devices))
    assert [device.backend for device in devices.gpus()] == ["rpc", "rpc"]


@pytest.mark.parametrize(
    "settings",
    [
        ALL,
        ALL | {"pool": 512},
        {"gpu_layers": 4, "cache_type": "q8_0"},
        ALL | {"cards": ((1, 5), (0, 4)), "pool": 512},
        {"gpu_layers": 7, "cards": ((0, 3), (1, 4))},
    ],
    ids=["all", "shared", "partial", "two", "two and partial"],
)
def test_logits_after_swaps_across_the_device_boundary_are_the_cpu_s(
    hybrid, cards, settings, tmp_path
):
    plan, turns = Plan(context=256, slots=2, threads=1, **settings), Turns(prefix=70, agents=4)
    on_cpu = plan.model_copy(update={"gpu_layers": 0})
    scheduler, own, wrong = compared(hybrid, plan, CacheStore(0, GIB, tmp_path), turns, on_cpu)
    assert scheduler.slots.swaps >= turns.agents
    assert scheduler.tokens_computed == turns.tokens_needed
    assert own < 1e-3
    assert wrong > 1


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("hybrid", ALL),
        ("hybrid", ALL | {"pool": 65_536}),
        ("hybrid", {"gpu_layers": 5, "cache_type": "q8_0"}),
        ("hybrid", ALL | {"cards": ((1, 5), (0, 4))}),
        ("tiny", {"gpu_layers": 31, "all_on_gpu": True, "context": 4096}),
        ("tiny", {"gpu_layers": 20, "cards": ((0, 10), (1, 10)), "context": 4096}),
        ("full", {"gpu_layers": 6, "slots": 1, "context": 8192}),
        ("full", {"gpu_layers": 6, "slots": 1, "context": 8192, "draft_tokens": 2}),
    ],
)
def test_the_planner_is_within_five_percent_of_each_device_s_buffers(
    request, two_devices, cards, model, settings
):
    path = request.getfixturevalue(model)
    plan = Plan(**{"context": 32_768, "slots": 4, "threads": 1} | settings)
    native.log.clear()
    with contextlib.closing(native.Context(path, plan)) as context:
        assert not plan.draft_tokens or Drafting(context, print).is_on
        reported = {name: of.total for name, of in reported_buffers().items()}
    planned = on_cards(read_model(path).shape, plan, "rpc")
    del reported["host"]
    expected = {f"RPC0[{two_devices[card]}]": need.total for card, need in planned.items()}
    assert expected == pytest.approx(reported, rel=0.05)


async def test_the_planner_spreads_a_model_over_two_small_cards(hybrid, tmp_path, monkeypatch):
    """A device serves one process at a time, so the model's process needs two of its own."""
    with rpc_device() as first, rpc_device() as second:
        monkeypatch.setenv(devices.RPC_VARIABLE, f"{first},{second}")
        found = inspect_machine(tmp_path)
        small = [dataclasses.replace(gpu, free=GPU_OVERHEAD + 60 * MIB) for gpu in found.gpus]
        machine = dataclasses.replace(found, gpus=tuple(small))
        async with running(hybrid, tmp_path, machine, teams=1, team_size=2) as model:
            assert (await ask(opened(model), "Hello.")).usage.output_tokens == 12
    assert model.info.plan.startswith("all layers on 2 GPUs")
    assert not model.notices


async def test_a_device_that_runs_out_of_memory_gets_a_smaller_plan(hybrid, tmp_path, monkeypatch):
    """The device reports the whole machine's memory, and is allowed much less."""
    with rpc_device(memory=450 * MIB) as card:
        monkeypatch.setenv(devices.RPC_VARIABLE, card)
        settings = {"context": 65_536, "teams": 8, "team_size": 1}
        async with running(hybrid, tmp_path, inspect_machine(tmp_path), **settings) as model:
            assert (await ask(opened(model), "Hello.")).usage.output_tokens == 12
    assert "ran out of memory. Trying all layers on the GPU, 5 agents" in model.notices[0]
    assert (model.info.device, model.info.context) == ("GPU", 65_536)


def test_the_main_job_ends_with_a_valid_best_with_all_layers_on_a_device(
    tiny, tmp_path, monkeypatch
):
    shape = ["--teams", 2, "--team-size", 2, "--agent-turns", 3, "--out", tmp_path / "run"]
    with rpc_device() as card:
        monkeypatch.setenv(devices.RPC_VARIABLE, card)
        summary = json.loads(teamrace("run", "labs", "--model", "tiny", *shape, "--json").stdout)
    assert summary["status"] == "finished"
    assert RunFolder(tmp_path / "run").state().model.device == "GPU"
    assert json.loads(teamrace("verify", "labs", summary["best"]["file"], "--json").stdout)["valid"]


@pytest.mark.slow
def test_a_device_that_hangs_ends_in_an_error(monkeypatch):
    monkeypatch.setattr(hardware, "PROBE_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(devices.RPC_VARIABLE, f"127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(UserError, match="no answer from its devices in 2 seconds"):
            hardware.probe_gpus()


@pytest.mark.slow
def test_a_device_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setenv(devices.RPC_VARIABLE, address := f"127.0.0.1:{free_port()}")
    assert f"names {address}, where no device answers" in teamrace("doctor").stdout
