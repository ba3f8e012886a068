"""The wheels that llama-cpp-python's maker builds, which need only a driver."""

import os
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.machine import build
from teamrace.engine.machine.build_steps import PIP, run_step
from teamrace.engine.machine.cuda_toolkits import runs_on
from teamrace.engine.machine.drivers import Backend, Driver, Version
from teamrace.verifiers.common.errors import UserError

INDEX_VARIABLE = "TEAMRACE_WHEEL_INDEX"
NEWEST_CARD = 90
"""The CUDA wheels hold machine code up to this architecture. The driver translates for others."""

_MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_CUDA_VERSIONS = ((13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))
_NAMES = {"hip": "rocm72", "vulkan": "vulkan", "metal": "metal", "cpu": "cpu"}


@dataclass(frozen=True)
class Prebuilt:
    name: str
    """Its folder in the maker's index."""
    cuda: Version | None = None

    @property
    def key(self) -> str:
        return f"{build.wanted_version()}-prebuilt-{self.name}"


def prebuilt_for(backend: Backend, driver: Driver | None) -> list[Prebuilt]:
    """For CUDA, the two newest that the driver runs, as the maker does not publish every one."""
    if backend != "cuda":
        return [Prebuilt(_NAMES[backend])]
    if not driver or not (newest := driver.cuda):
        return []
    usable = [each for each in _CUDA_VERSIONS if each <= newest and runs_on(each, driver)]
    return [Prebuilt(f"cu{major}{minor}", (major, minor)) for major, minor in usable[:2]]


def download(wheel: Prebuilt) -> Path:
    folder = build.wheel_folder(wheel.key)
    index = f"{os.environ.get(INDEX_VARIABLE, _MAKERS_INDEX).rstrip('/')}/{wheel.name}"
    # With --find-links alone, no index of the user's can offer another build of the same name.
    command = [*PIP, "download", "--no-deps", "--only-binary", ":all:", "--no-index"]
    command += ["--find-links", f"{index}/{build.PACKAGE}/", "--retries", "1", "--timeout", "20"]
    command += ["--dest", str(folder), f"{build.PACKAGE}=={build.wanted_version()}"]
    try:
        run_step(command, folder / "download.log")
    except UserError as error:
        raise UserError(f"It could not be downloaded from {index}.", error.fix) from None
    return next(folder.glob("*.whl"))
