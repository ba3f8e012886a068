"""Find the CUDA toolkit that suits a card and its driver, or fetch NVIDIA's from PyPI."""

import glob
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.machine.build_steps import PIP, run_step
from teamrace.engine.machine.drivers import Driver, Version, printed_by
from teamrace.verifiers.common.app_folders import made_once_as

FETCHED_VERSION = (13, 0)
"""The first CUDA whose whole compiler is on PyPI. Every driver for CUDA 13 runs what it builds."""

_OLDEST = (11, 8)
"""Earlier toolkits do not know the RTX 40 cards, and 11.5 does not build with Ubuntu's GCC."""
_FIRST_TO_KNOW = {100: (12, 8), 103: (12, 9), 110: (13, 0), 120: (12, 8), 121: (12, 9)}
_OLDEST_CARD_OF_13 = 75
_MISCOMPILES = (13, 2)
"""Until its second update, it breaks the kernels for IQ3_S weights, which the 27B's files hold."""
_HEADERS = ("cublas_v2.h", "nvml.h")
_USUAL_PLACES = ("/usr/local/cuda*/bin/nvcc", "/opt/cuda*/bin/nvcc")


@dataclass(frozen=True)
class Toolkit:
    version: Version
    nvcc: Path | None = None
    """None for the toolkit that is fetched when it is needed."""

    def __str__(self) -> str:
        return f"CUDA {dotted(self.version)}"


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def oldest_for(driver: Driver) -> Version:
    return max(
        (_FIRST_TO_KNOW.get(card, _OLDEST) for card in driver.architectures), default=_OLDEST
    )


def suits(version: Version, driver: Driver) -> bool:
    """Whether that toolkit can compile for this very card."""
    return version >= oldest_for(driver) and runs_on(version, driver)


def runs_on(version: Version, driver: Driver) -> bool:
    """A driver runs the machine code of any toolkit up to its own major version."""
    is_dropped = version >= (13, 0) and any(n < _OLDEST_CARD_OF_13 for n in driver.architectures)
    is_too_new = driver.cuda is not None and version[0] > driver.cuda[0]
    return not (is_dropped or is_too_new or version == _MISCOMPILES)


def suitable_toolkits(driver: Driver) -> list[Toolkit]:
    """The newest that is installed, and then the one from PyPI. CUDACXX overrides both."""
    if named := _toolkit_of(os.environ.get("CUDACXX", "")):
        return [named]
    programs = ["nvcc", *(path for pattern in _USUAL_PLACES for path in glob.glob(pattern))]
    installed = [kit for kit in map(_toolkit_of, programs) if kit and suits(kit.version, driver)]
    found = sorted(filter(_is_whole, installed), key=lambda kit: kit.version)[-1:]
    can_fetch = sys.platform == "linux" and suits(FETCHED_VERSION, driver)
    return [*found, Toolkit(FETCHED_VERSION)] if can_fetch else found


def toolkit_advice(driver: Driver) -> str:
    """Which toolkit to install. A distribution's own package is often too old."""
    versions = [(major, minor) for major in range(11, 20) for minor in range(10)]
    if not (good := [version for version in versions if suits(version, driver)]):
        return f"Update NVIDIA's driver: this card needs CUDA {dotted(oldest_for(driver))} or later"
    below = f", but before {good[-1][0] + 1}," if good[-1] < versions[-1] else ""
    avoid = f" (not {dotted(_MISCOMPILES)})" if good[0] < _MISCOMPILES < good[-1] else ""
    return f"Install CUDA Toolkit {dotted(good[0])} or later{avoid}{below} from NVIDIA's own site"


def compiler_of(toolkit: Toolkit) -> Path:
    if toolkit.nvcc:
        return toolkit.nvcc
    root = next(_fetched(toolkit.version, "nvcc,cccl,cudart,cublas,nvml").glob("nvidia/cu[0-9]*"))
    # CMake and nvcc look for these names, which a wheel cannot hold since they are links.
    links = {root / "lib64": "lib"}
    links |= {path.with_suffix(""): path.name for path in root.glob("lib/libcu*.so.*")}
    for link, target in links.items():
        if not link.exists():
            link.symlink_to(target)
    return root / "bin" / "nvcc"


def runtime_libraries(version: Version, driver: Driver) -> list[Path]:
    """What a prebuilt wheel for this CUDA needs, in a release that knows the card."""
    needed = oldest_for(driver)
    release = max(version, needed) if needed[0] == version[0] else version
    return sorted(_fetched(release, "cudart,cublas").glob("nvidia/*/lib/libcu*.so.*"))


def libraries_of(toolkit: Toolkit) -> list[Path]:
    """What a build with this toolkit needs in order to load. The system may not know its folder."""
    root = compiler_of(toolkit).resolve().parents[1]
    names = (
        f"{folder}/libcu{name}*.so.*" for folder in ("lib", "lib64") for name in ("dart", "blas")
    )
    return sorted({path.name: path for name in names for path in root.glob(name)}.values())


def _fetched(version: Version, parts: str) -> Path:
    """They go in the cache, since the user's environment may pin other versions for PyTorch."""

    def fetch(folder: Path) -> None:
        wanted = f"cuda-toolkit[{parts}]=={dotted(version)}.*"
        run_step([*PIP, "install", "--target", str(folder), wanted], folder / "pip.log")

    return made_once_as("toolkits", f"{version[0]}-{version[1]}-{parts.split(',')[0]}", fetch)


def _toolkit_of(program: str) -> Toolkit | None:
    path = shutil.which(program)
    release = re.search(r"release (\d+)\.(\d+)", printed_by(path, "--version")) if path else None
    return Toolkit((int(release[1]), int(release[2])), Path(path)) if path and release else None


def _is_whole(toolkit: Toolkit) -> bool:
    """A compiler is sometimes installed without the libraries that llama.cpp uses."""
    assert toolkit.nvcc
    root = toolkit.nvcc.resolve().parents[1]
    folders = [root / "include", *root.glob("targets/*/include")]
    return all(any((folder / name).exists() for folder in folders) for name in _HEADERS)
