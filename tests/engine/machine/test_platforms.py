"""Machines that the tests cannot run on. Each is given by what its system and llama.cpp report."""

import contextlib
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import llama_cpp
import pytest

from teamrace.engine.machine import (
    build,
    devices,
    drivers,
    hardware,
    installation,
    kernel_check,
    platforms,
)
from teamrace.engine.machine.hardware import Gpu
from teamrace.engine.models.files.presets import LARGEST, default_preset
from teamrace.engine.models.local import local_model, native
from teamrace.engine.models.local.batch import Chunk
from teamrace.engine.models.local.footprint import agent_bytes, on_gpu, on_host
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.planner import Wishes, make_plan
from teamrace.engine.units import GIB, MIB
from teamrace.verifiers.common.errors import UserError

QWEN = LARGEST.shape
RTX_4090 = drivers.Driver("RTX 4090", ("cuda", "vulkan"), (12, 4), (89,))
METAL_FAILS = (
    "ggml_metal_synchronize: error: command buffer 1 failed with status 5\n",
    "error: Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)\n",
)


@pytest.fixture
def inspect(monkeypatch, tmp_path):
    """Inspect a machine whose system reports that many GiB as available and as active."""

    def inspect(gpu, available, active=0, system="linux", release="6.8.0-45-generic"):
        memory = SimpleNamespace(available=available * GIB, active=active * GIB)
        monkeypatch.setattr(hardware, "usable_gpus", lambda: (gpu,))
        monkeypatch.setattr(hardware, "ram_free", lambda: memory.available)
        monkeypatch.setattr(drivers, "find_driver", lambda: None)
        monkeypatch.setattr(platforms, "psutil", SimpleNamespace(virtual_memory=lambda: memory))
        monkeypatch.setattr(platforms, "sys", SimpleNamespace(platform=system))
        monkeypatch.setattr(platforms, "platform", SimpleNamespace(release=lambda: release))
        return hardware.inspect_machine(tmp_path)

    return inspect


def apple(recommended_mib):
    return Gpu("Apple M4 Pro", recommended_mib * MIB, recommended_mib * MIB, True, "mtl")


@pytest.mark.parametrize(
    ("recommended_mib", "available", "active", "name"),
    [
        (36_864, 21, 21, "qwen3.8-27b"),
        (21_845, 13, 14, "qwen3.8-27b"),
        (10_922, 6, 6, "qwen3.5-9b"),
        (36_864, 6, 8, "qwen3.5-9b"),
    ],
    ids=["48 GB", "32 GB", "16 GB", "48 GB, mostly wired by another model"],
)
def test_a_mac_in_use_gets_the_model_that_metal_has_room_for(
    inspect, recommended_mib, available, active, name
):
    mac = inspect(apple(recommended_mib), available, active, "darwin")
    assert default_preset(mac).name == name


@pytest.mark.parametrize("agents", [6, 100])
def test_all_that_a_mac_holds_comes_from_one_pool(inspect, agents):
    plan = make_plan(QWEN, inspect(apple(36_864), 21, 21, "darwin"), Wishes(agents))
    assert plan.all_on_gpu
    assert plan.pool == 0
    assert plan.slots >= 6
    held = on_gpu(QWEN, plan, "mtl").total + on_host(QWEN, plan).total + plan.host_cap
    in_transit = plan.fetch_cap + agent_bytes(QWEN, plan) if agents > plan.slots else 0
    assert held + in_transit <= 36 * GIB


def test_metal_s_scratch_for_a_shared_cache_is_planned(inspect):
    mac = inspect(apple(49_152), 50, 8, "darwin")
    plan = make_plan(QWEN, mac, Wishes(100, cache_layout="shared", cache_type="f16"))
    scratch = (1 + plan.slots) * plan.pool * 4096
    assert scratch > GIB
    assert on_gpu(QWEN, plan, "cuda").total + scratch < on_gpu(QWEN, plan, "mtl").total < 48 * GIB


@pytest.mark.parametrize(
    ("vram", "gtt", "available", "expected"), [(96, 16, 14, 96), (0.5, 62, 118, 0)]
)
def test_strix_halo_gets_the_27b_however_its_firmware_divides_the_memory(
    inspect, tmp_path, monkeypatch, vram, gtt, available, expected
):
    device = tmp_path / "sys/class/drm/renderD128/device"
    device.mkdir(parents=True)
    for name, size in {"vram_total": vram, "vram_used": 0, "gtt_total": gtt}.items():
        (device / f"mem_info_{name}").write_text(f"{int(size * GIB)}\n")
    monkeypatch.setattr(platforms.set_aside_for_gpu, "__defaults__", (tmp_path,))
    heaps = int((vram + gtt) * GIB)
    machine = inspect(Gpu("Radeon 8060S Graphics", heaps, heaps, True, "vulkan"), available)
    assert machine.set_aside_for_gpu == expected * GIB
    assert default_preset(machine) is LARGEST


def test_wsl2_leaves_room_on_the_card_and_counts_windows_disk(inspect, tmp_path, monkeypatch):
    (drive := tmp_path / "mnt/c").mkdir(parents=True)
    monkeypatch.setattr(platforms, "_WINDOWS_DRIVES", drive.parent)
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda path: SimpleNamespace(free=(80 if path == drive else 950) * GIB),
    )
    card = Gpu("NVIDIA GeForce RTX 4090", 22_988 * MIB, 24_563 * MIB)
    wsl = inspect(card, 15, release="6.6.87.2-microsoft-standard-WSL2")
    assert wsl.disk_free == 80 * GIB
    assert platforms.disk_free(drive.parent / "d/runs") == 950 * GIB
    plan = make_plan(QWEN, wsl, Wishes(100))
    assert plan.all_on_gpu
    assert card.free - on_gpu(QWEN, plan).total > 2 * GIB
    assert inspect(card, 15).disk_free == 950 * GIB


@pytest.mark.parametrize(
    "words",
    [
        METAL_FAILS[1],
        "CUDA error: out of memory",
        "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
        "vk::Device::allocateMemory: ErrorOutOfHostMemory",
    ],
)
def test_each_backend_s_words_for_a_lack_of_memory_are_known(words):
    assert local_model._OUT_OF_MEMORY.search(words)


def test_no_token_is_sampled_from_a_step_that_metal_failed(hybrid, monkeypatch):
    get_logits = llama_cpp.llama_get_logits

    def fail_while_waiting(context):
        for line in METAL_FAILS:
            native._keep_message(4, line.encode(), None)
        return get_logits(context)

    with contextlib.closing(native.Context(hybrid, Plan(context=256, slots=1, threads=1))) as model:
        monkeypatch.setattr(llama_cpp, "llama_get_logits", fail_while_waiting)
        with pytest.raises(RuntimeError, match="Insufficient Memory"):
            model.decode([Chunk(0, 0, [1], wants_logits=True)])
    native.errors.clear()


def test_the_check_of_a_build_passes_here_and_frees_every_buffer_as_metal_demands(monkeypatch):
    calls = Counter()

    def counting(name, *types):
        function = devices.bound(name, *types)
        return lambda *arguments: calls.update([name]) or function(*arguments)

    monkeypatch.setattr(kernel_check, "bound", counting)
    assert kernel_check.wrong_types(devices.cpu()) == []
    assert calls["backend_alloc_ctx_tensors"] == calls["backend_buffer_free"] == 14
    assert calls["backend_dev_init"] == calls["backend_free"] == 1


def test_the_check_notices_a_kernel_that_looks_up_the_wrong_weights(monkeypatch):
    """nvcc 13.2 spoils the index into IQ3_S's table. Here one byte in eight of those is wrong."""
    product = kernel_check._product

    def miscompiled(device, backend, kind, blocks, inputs):
        if kind.name == "IQ3_S":
            blocks = blocks.copy()
            blocks.reshape(-1, 110)[:, 2:66:8] = 0
        return product(device, backend, kind, blocks, inputs)

    monkeypatch.setattr(kernel_check, "_product", miscompiled)
    assert kernel_check.wrong_types(devices.cpu()) == ["IQ3_S"]


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """A Vulkan build is installed beside an NVIDIA driver, and each CUDA build fails."""
    monkeypatch.setenv("TEAMRACE_HOME", str(tmp_path))
    state = SimpleNamespace(backend="vulkan", failing={"cuda"}, tried=[], wrong=[])

    def carry_out(attempt, observer, rebuild):
        state.tried.append(attempt.backend)
        if attempt.backend in state.failing:
            raise UserError("It could not be downloaded.", "")
        state.backend = attempt.backend

    def probe(command, **options):
        gpus = [{"name": "RTX 4090", "free": GIB, "total": GIB}]
        wrong = state.wrong if "--compute" in command else []
        report = json.dumps({"gpus": gpus, "features": "", "wrong": wrong})
        return subprocess.CompletedProcess(command, 0, report, "")

    monkeypatch.setattr(installation, "_carry_out", carry_out)
    monkeypatch.setattr(installation.cuda_toolkits, "suitable_toolkits", lambda driver: [])
    monkeypatch.setattr(hardware, "subprocess", SimpleNamespace(run=probe))
    monkeypatch.setattr(build, "installed_backend", lambda: state.backend)
    monkeypatch.setattr(build, "installed_libraries", lambda: tmp_path)
    return state


def set_up(backend=None, **options):
    return installation.install(backend, RTX_4090, SimpleNamespace(warn=print), **options)


def test_cuda_is_tried_again_after_vulkan_stood_in_but_not_unasked(installed):
    assert set_up() == "vulkan"
    assert installed.tried == ["cuda", "cuda"]
    installed.failing.clear()
    assert set_up(retry=False) == "vulkan"
    assert set_up() == "cuda"
    assert set_up() == "cuda"
    assert installed.tried == ["cuda"] * 3


def test_vulkan_stays_if_the_user_named_it(installed):
    assert set_up("vulkan") == "vulkan"
    assert set_up() == "vulkan"
    assert installed.tried == []


def test_an_installed_build_that_computes_wrongly_is_replaced(installed):
    installed.backend = "cuda"
    installed.failing.clear()
    installed.wrong = ["IQ3_S weights on RTX 4090"]
    with pytest.raises(hardware.WrongProductError, match="IQ3_S weights on RTX 4090"):
        hardware.probe_gpus(computes=True)
    set_up()
    assert installed.tried == ["cuda"]


def test_make_names_the_package_that_a_stock_ubuntu_lacks(tmp_path):
    for name in ("pyproject.toml", "requirements.txt"):
        (tmp_path / name).touch()
    python = tmp_path / "python3"
    python.write_text('#!/bin/sh\ncase "$*" in *ensurepip* | *venv*) exit 1;; esac\n')
    python.chmod(0o755)
    command = ["make", "-f", Path(__file__).parents[3] / "Makefile", "run", f"PYTHON={python}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode
    assert "sudo apt install python3-venv" in result.stdout
