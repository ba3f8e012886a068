"""`teamrace setup` for real, in a new environment. The card is an RPC device."""

import json
import os
import sys
from types import SimpleNamespace

import pytest

from support.processes import teamrace, wait_until
from support.rpc_device import rpc_device
from support.wheels import (
    NVIDIA_SMI,
    environment_without_llama,
    publish_llama,
    serving,
    write_wheel,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")


@pytest.fixture
def machine(tmp_path):
    """It has a driver for CUDA 12.4, no toolkit, and a C++ compiler that is of no use."""
    tools, index, pypi = (tmp_path / name for name in ("tools", "index", "pypi"))
    for folder in (tools, index):
        folder.mkdir()
    scripts = {"nvidia-smi": NVIDIA_SMI.format(cuda="12.4", capabilities="8.9"), "c++": "exit 1"}
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    for version in ("12.3.2", "12.4.1"):
        write_wheel(pypi, "cuda_toolkit", version, {"nvidia/cublas/lib/libcublas.so.12": version})
    program = environment_without_llama(tmp_path / "venv")
    with serving(index) as url:
        variables = {
            "PATH": str(tools),
            "TEAMRACE_HOME": str(tmp_path / "home"),
            "TEAMRACE_WHEEL_INDEX": url,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(pypi),
        }

        def run(*arguments, **more):
            return teamrace(*arguments, program=program, env=variables | more)

        yield SimpleNamespace(run=run, index=index, folder=tmp_path)


@pytest.mark.slow
def test_a_driver_alone_gets_the_first_prebuilt_wheel_that_loads_and_sees_the_card(machine):
    publish_llama(machine.index, "cu124", "cuda", is_broken=True)
    publish_llama(machine.index, "cu123", "cuda")
    with rpc_device() as card:
        first, again = (machine.run("setup", LLAMA_ARG_RPC=card) for _ in range(2))
    assert "cu124 did not work. llama.cpp does not start" in first.stderr
    assert first.returncode == 0
    assert first.stderr.endswith("ready, built for cuda.\n")
    assert (
        next(machine.folder.glob("venv/**/llama_cpp/lib/libcublas.so.12")).read_text() == "12.3.2"
    )
    assert again.stderr == "llama-cpp-python is ready, built for cuda.\n"


@pytest.mark.slow
def test_it_falls_back_to_the_cpu_in_the_background_and_says_what_to_install(machine):
    for name, backend in (("cu124", "cuda"), ("cpu", "cpu")):
        publish_llama(machine.index, name, backend)
    assert machine.run("setup", "--background").returncode == 0
    waited = machine.run("setup")  # It follows the one in the background, then tries again.
    assert "cu124 did not work. It does not see RTX 4090" in waited.stderr
    assert "cpu did not work" in waited.stderr
    assert waited.stderr.endswith("built for cpu.\n")
    gpu = json.loads(machine.run("doctor", "--json").stdout)[0]
    assert gpu["level"] == "problem"
    assert "CUDA Toolkit 11.8 or later, but before 13" in gpu["fix"]

    # What failed is not tried again unasked.
    machine.run("setup", "--background")
    status = next(machine.folder.glob("home/cache/setup/*.json"))
    assert not wait_until(lambda: (seen := json.loads(status.read_text()))["warning"] and seen)[
        "step"
    ]


def test_a_backend_that_was_named_has_no_fallback_and_nothing_is_installed(machine):
    publish_llama(machine.index, "cpu", "cpu")
    failed = machine.run("setup", "--backend", "vulkan")
    assert failed.returncode == 2
    assert "libvulkan-dev glslc" in failed.stderr
    assert not any(machine.folder.glob("venv/**/site-packages/llama_cpp"))
