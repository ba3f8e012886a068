"""Drivers and toolkits are stand-in scripts, so these tests need no GPU."""

import sys

import pytest

from support.wheels import NVIDIA_SMI
from teamrace.engine.client.doctor import examine
from teamrace.engine.machine import build, cuda_toolkits, drivers, hardware
from teamrace.engine.machine.installation import attempts
from teamrace.verifiers.common.errors import UserError

CARD = drivers.Driver("RTX 4090", ("cuda", "vulkan"))
WHICH = drivers.shutil.which


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setattr(drivers.shutil, "which", lambda name: "/" not in name and WHICH(name))

    def install(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")
def test_a_toolkit_without_a_card_is_no_gpu(install, tmp_path):
    install("nvcc")
    install("nvidia-smi", "exit 9")
    assert drivers.find_driver(tmp_path) is None
    install("nvidia-smi", "echo RTX 4090")
    assert drivers.find_driver(tmp_path) == CARD


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")
def test_an_amd_card_gets_hip_only_with_its_kernel_driver(install, tmp_path):
    device = tmp_path / "sys/class/drm/renderD128/device"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x1002\n")
    assert drivers.find_driver(tmp_path).backends == ("vulkan",)
    (tmp_path / "dev/kfd").mkdir(parents=True)
    assert drivers.find_driver(tmp_path).backends == ("hip", "vulkan")


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")
def test_the_driver_s_cuda_and_the_cards_architectures_are_read(install, tmp_path):
    install("nvidia-smi", NVIDIA_SMI.format(cuda="12.4", capabilities="8.9\\n8.6"))
    driver = drivers.find_driver(tmp_path)
    assert (driver.card, driver.cuda, driver.architectures) == ("RTX 4090", (12, 4), (86, 89))


@pytest.fixture
def toolkits(tmp_path, monkeypatch, install):
    """11.5 is on the PATH, as Ubuntu's own package is, and 13.3 has no libraries."""
    for version in ("11.5", "12.4", "12.8", "13.1", "13.2", "13.3"):
        (root := tmp_path / f"cuda-{version}").mkdir()
        for folder in ("bin", "include"):
            (root / folder).mkdir()
        install(f"cuda-{version}/bin/nvcc", f"echo Cuda compilation tools, release {version}, V1")
        for header in ("cublas_v2.h", "nvml.h") * (version != "13.3"):
            (root / "include" / header).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "cuda-11.5/bin"))
    monkeypatch.setattr(drivers.shutil, "which", WHICH)
    monkeypatch.setattr(cuda_toolkits, "_USUAL_PLACES", [f"{tmp_path}/cuda-*/bin/nvcc"])


def card(cuda, architecture):
    return drivers.Driver("a card", ("cuda",), cuda, (architecture,))


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        (card((13, 0), 89), [("13.1", True), ("13.0", False)]),
        (card((13, 2), 120), [("13.1", True), ("13.0", False)]),
        (card((12, 4), 89), [("12.8", True)]),
        (card((13, 0), 61), [("12.8", True)]),
        (card((12, 8), 121), []),
        (card((11, 4), 86), []),
    ],
)
def test_the_newest_whole_toolkit_that_suits_the_card_and_driver_is_taken(
    toolkits, driver, expected
):
    found = cuda_toolkits.suitable_toolkits(driver)
    assert [(cuda_toolkits.dotted(kit.version), bool(kit.nvcc)) for kit in found] == expected


@pytest.mark.parametrize(
    ("driver", "advice"),
    [
        (card((12, 8), 120), "CUDA Toolkit 12.8 or later, but before 13,"),
        (card((13, 2), 120), "CUDA Toolkit 12.8 or later (not 13.2), but before 14,"),
        (card((11, 8), 120), "Update NVIDIA's driver: this card needs CUDA 12.8"),
    ],
)
def test_the_advice_names_a_toolkit_that_would_work(driver, advice):
    assert advice in cuda_toolkits.toolkit_advice(driver)


@pytest.mark.parametrize(
    ("driver", "order"),
    [
        (card((12, 6), 89), ["cu125", "cu124", "CUDA 12.8"]),
        (card((13, 0), 120), ["CUDA 13.1", "CUDA 13.0", "cu130", "cu125"]),
        (card((13, 2), 89), ["cu130", "cu125", "CUDA 13.1", "CUDA 13.0"]),
    ],
)
def test_a_prebuilt_wheel_comes_first_if_it_has_code_for_the_card(toolkits, driver, order):
    tried = [str(attempt).rpartition(" for ")[2] for attempt in attempts("cuda", driver)]
    assert tried == order


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")
def test_an_rtx_5090_with_only_a_12_8_driver_gets_cuda_and_libraries_that_know_it(
    install, tmp_path, monkeypatch
):
    install("nvidia-smi", NVIDIA_SMI.format(cuda="12.8", capabilities="12.0"))
    driver = drivers.find_driver(tmp_path)
    first = next(attempts(None, driver))
    assert first.wheel.name == "cu125"
    fetched = []
    monkeypatch.setattr(cuda_toolkits, "_fetched", lambda *asked: fetched.append(asked) or tmp_path)
    cuda_toolkits.runtime_libraries(first.wheel.cuda, driver)
    assert fetched == [((12, 8), "cudart,cublas")]


def test_cuda_with_no_card_needs_an_architecture(toolkits, monkeypatch):
    monkeypatch.delenv("CUDAARCHS", raising=False)
    with pytest.raises(UserError, match="CUDAARCHS=89"):
        list(attempts("cuda", None))
    monkeypatch.setenv("CUDAARCHS", "86-real")
    assert next(attempts("cuda", None)).driver.architectures == (86,)


def test_a_cpu_build_is_never_reused_for_a_gpu():
    assert build.build_key("cpu", CARD) != build.build_key("cuda", CARD)
    assert build.cmake_flags("cuda") == ["-DGGML_CUDA=on"]


def test_a_build_step_reports_progress_and_its_first_error(tmp_path):
    shares, script = [], "echo '[1/4] a'; echo '[ 50%] b'; echo 'x.c: error: no'; exit 1"
    with pytest.raises(UserError, match=r"x\.c: error: no"):
        build.run_step(["sh", "-c", script], tmp_path / "log", shares.append)
    assert shares == [0.25, 0.5]


def test_a_build_for_another_cpu_is_noticed():
    assert hardware.missing_features("AVX2 = 1 | AVX512 = 1 |", {"avx2"}) == ["AVX512"]


async def test_the_doctor_calls_a_gpu_that_the_build_cannot_use_a_problem(monkeypatch):
    monkeypatch.setattr(drivers, "find_driver", lambda: CARD)
    monkeypatch.setattr(hardware, "usable_gpus", tuple)
    findings = {finding.topic: finding for finding in await examine()}
    assert {"GPU", "build", "memory", "models", "sandbox"} <= set(findings)
    gpu = findings["GPU"]
    assert gpu.level == "problem"
    assert "RTX 4090" in gpu.text
    assert "teamrace setup" in gpu.fix
