"""What this machine has free for a model."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

from teamrace.engine.child_processes import python_module
from teamrace.engine.machine import build, drivers, platforms, setup_status
from teamrace.engine.machine.platforms import disk_free as disk_free
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import last_line
from teamrace.verifiers.sandbox.resources import cpu_count
from teamrace.verifiers.sandbox.resources import ram_free as ram_free

# llama.cpp's names for the CPU features that a build relies on, and Linux's.
_FEATURES = {
    "AVX2": "avx2",
    "AVX_VNNI": "avx_vnni",
    "AVX512": "avx512f",
    "AVX512_VBMI": "avx512vbmi",
    "AVX512_VNNI": "avx512_vnni",
    "AVX512_BF16": "avx512_bf16",
    "AMX_INT8": "amx_int8",
}
PROBE_SECONDS = 120
_COMPUTING_SECONDS = 900
"""For a card that is newer than the build, the driver first translates each kernel."""
_TURING = 75
_REBUILD = "Run `teamrace setup` to build it for this machine."


class WrongProductError(UserError):
    """A build of llama.cpp runs, but its results are wrong."""


@dataclass(frozen=True)
class Gpu:
    name: str
    free: int
    total: int
    unified: bool = False
    """Whether it shares the host's memory."""
    backend: str = "cuda"
    """ggml's name for its kind of device, as in `cuda`, `vulkan`, `rocm`, `mtl` or `rpc`."""


@dataclass(frozen=True)
class Machine:
    gpus: tuple[Gpu, ...]
    ram_free: int
    disk_free: int
    cores: int
    gpu_problem: UserError | None = None
    """Set if there is a GPU that llama.cpp cannot use."""
    has_old_card: bool = False
    """Whether an NVIDIA card is from before the RTX 20 series."""
    ram_for_metal: int = 0
    """On a Mac, the memory that is free or that the system would make free."""
    set_aside_for_gpu: int = 0
    """Of a unified GPU's memory, the part that `ram_free` does not include."""
    spills: bool = False
    """Whether a full card moves its data to the host's memory, slowly and with no error."""

    @property
    def attends_by_rows(self) -> bool:
        """Whether attention in a shared cache reads each agent's own tokens where they lie.

        Metal first copies them, into scratch memory that must hold the whole cache for each slot.
        """
        return not self.has_old_card and all(gpu.backend == "cuda" for gpu in self.gpus)


def inspect_machine(disk: Path) -> Machine:
    gpus, driver = usable_gpus(), drivers.find_driver()
    return Machine(
        gpus=gpus,
        ram_free=ram_free(),
        disk_free=disk_free(disk),
        cores=cores(),
        gpu_problem=None if gpus else _unused_gpu(driver),
        has_old_card=bool(driver and any(number < _TURING for number in driver.architectures)),
        ram_for_metal=platforms.ram_for_metal(),
        set_aside_for_gpu=platforms.set_aside_for_gpu() if any(g.unified for g in gpus) else 0,
        spills=platforms.is_wsl(),
    )


def usable_gpus() -> tuple[Gpu, ...]:
    """Raises a UserError if the llama.cpp that is installed cannot run here at all."""
    if build.installed_backend() is not None:
        return probe_gpus()
    if setup_status.under_way():
        raise UserError(
            "A local model needs llama.cpp, which is still being set up.",
            "Wait for that, or use a server.",
        )
    reason = setup_status.last_status().warning
    raise UserError(
        f"{build.PACKAGE} {build.wanted_version()} is not installed.", reason or _REBUILD
    )


def probe_gpus(trial: Path | None = None, *, computes: bool = False) -> tuple[Gpu, ...]:
    """Ask the installed llama.cpp what it sees, or a copy that is on trial in a folder."""
    command, environment = python_module("teamrace.engine.machine.probe"), dict(os.environ)
    seconds = _COMPUTING_SECONDS if computes else PROBE_SECONDS
    if computes:
        command.append("--compute")
    if trial:
        paths = filter(None, [str(trial), os.environ.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    try:
        result = subprocess.run(
            command, capture_output=True, errors="replace", env=environment, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise UserError(
            f"llama.cpp got no answer from its devices in {seconds} seconds.",
            "Check that the GPU's driver works, and that no other program is using a device "
            "that LLAMA_ARG_RPC names.",
        ) from None
    if result.returncode:
        reason = last_line(result.stderr) or f"exit code {result.returncode}"
        if result.returncode < 0:
            reason = f"it was ended by signal {-result.returncode} ({reason})"
        raise UserError(f"llama.cpp does not start: {reason}.", _REBUILD)
    report = json.loads(result.stdout.splitlines()[-1])
    if missing := missing_features(report["features"], build.cpu_flags()):
        raise UserError(f"llama.cpp was built for another CPU, with {missing[0]}.", _REBUILD)
    if report["wrong"]:
        raise WrongProductError(
            f"It computes wrong results with {report['wrong'][0]}.",
            "A model would write nonsense, so it is not used. Another compiler may work.",
        )
    return tuple(Gpu(**gpu) for gpu in report["gpus"])


def missing_features(build_info: str, cpu_flags: set[str]) -> list[str]:
    used = re.findall(r"(\w+) = 1", build_info) if cpu_flags else []
    return [name for name in used if name in _FEATURES and _FEATURES[name] not in cpu_flags]


def _unused_gpu(driver: drivers.Driver | None) -> UserError | None:
    if driver is None:
        return None
    slow = "so models run on the CPU, many times slower"
    backend = build.installed_backend()
    if backend in driver.backends:
        return UserError(
            f"The {backend} build of llama.cpp does not see {driver.card}, {slow}.",
            "Check that the driver is as new as the toolkit and that no *_VISIBLE_DEVICES hides "
            "the card, then run `teamrace setup --rebuild`.",
        )
    fix = setup_status.last_status().warning or "Run `teamrace setup`."
    return UserError(f"llama.cpp was built without support for {driver.card}, {slow}.", fix)


def cores() -> int:
    """Physical cores that this process may use. More threads than that slow llama.cpp badly."""
    return min(psutil.cpu_count(logical=False) or cpu_count(), cpu_count())
