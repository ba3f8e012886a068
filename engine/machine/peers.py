"""llama-server, linked to the very libraries that teamrace runs.

So a benchmark compares only the scheduling, and no GPU code is compiled a second time.
"""

import os
import shutil
import sysconfig
from pathlib import Path

from teamrace.engine.machine import build
from teamrace.engine.machine.build_steps import OnProgress, run_step
from teamrace.verifiers.common.app_folders import cache_folder
from teamrace.verifiers.common.errors import UserError

SERVER = "llama-server"

# The web page would need npm or a download.
_LEFT_OUT = ("LLAMA_OPENSSL", "LLAMA_BUILD_UI", "LLAMA_USE_PREBUILT_UI")


def find_server() -> Path | None:
    libraries = build.installed_libraries()
    return path if libraries and (path := _beside(libraries) / SERVER).is_file() else None


def build_peers(on_progress: OnProgress, *, afresh: bool = False) -> None:
    """Compile it unless the cache has it, and put it beside the installed libraries."""
    if not (libraries := build.installed_libraries()):
        raise UserError(f"{build.PACKAGE} is not installed.", "Run `teamrace setup`.")
    built = cache_folder() / "peers" / f"linked-{build.build_key('cpu', None)}"
    if afresh or not (built / SERVER).is_file():
        _compile(libraries, built, on_progress)
    _beside(libraries).mkdir(exist_ok=True)
    shutil.copy(built / SERVER, _beside(libraries))


def llama_source() -> Path:
    """llama.cpp's source tree, downloaded on first use."""
    return build.package_source() / "vendor" / "llama.cpp"


def _beside(libraries: Path) -> Path:
    return libraries / f"peers-{build.wanted_version()}"


def _compile(libraries: Path, folder: Path, on_progress: OnProgress) -> None:
    search = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (cmake := shutil.which("cmake", path=search)):
        raise UserError("CMake is not installed.", "Install it, as with: pip install cmake")
    environment, work, log = build.build_environment("cpu"), folder / "build", folder / "build.log"
    shutil.rmtree(folder, ignore_errors=True)
    flags = [f"-D{name}=OFF" for name in _LEFT_OUT]
    flags += [f"-DLLAMA={llama_source()}", f"-DLIBRARIES={libraries}", "-DCMAKE_BUILD_TYPE=Release"]
    configure = [cmake, "-S", str(build.RECIPES / "peers"), "-B", str(work), *flags]
    run_step(configure, log, environment=environment)
    run_step([cmake, "--build", str(work), "--target", SERVER], log, on_progress, environment)
    (work / "bin" / SERVER).replace(folder / SERVER)
    shutil.rmtree(work)
