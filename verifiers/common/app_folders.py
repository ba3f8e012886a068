"""Where teamrace keeps things on this machine."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from teamrace.verifiers.common.errors import UserError


def cache_folder() -> Path:
    """For what can be made again: converted models, the task Python, builds."""
    return _home("cache") or platformdirs.user_cache_path("teamrace")


def runs_folder() -> Path:
    return _home("runs") or platformdirs.user_data_path("teamrace") / "runs"


def benchmarks_folder() -> Path:
    """For the benchmarks that agents wrote. Runs depend on them, so no command removes one."""
    return _home("benchmarks") or platformdirs.user_data_path("teamrace") / "benchmarks"


def settings_folder() -> Path:
    return _home("settings") or platformdirs.user_config_path("teamrace")


def made_once(kind: str, identity: object, make: Callable[[Path], None]) -> Path:
    """A folder in the cache. It is made in place, since what is built there records its path."""
    return made_once_as(kind, hashlib.sha256(repr(identity).encode()).hexdigest()[:16], make)


def made_once_as(kind: str, name: str, make: Callable[[Path], None]) -> Path:
    folder = cache_folder().resolve() / kind / name
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".made").open("a") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX)  # Two runs may start at once.
            if not (os.fstat(mark.fileno()).st_size and folder.is_dir()):
                mark.truncate(0)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                mark.write("whole")
    except OSError as error:
        raise UserError(
            f"Cannot prepare {folder}: {error}.",
            "Check that path. TEAMRACE_HOME can name a writable folder on a disk with room.",
        ) from None
    return folder


def make_again_next_time(folder: Path) -> None:
    """Keep a folder from `made_once` for now, but do not trust it later."""
    folder.with_suffix(".made").write_text("")


def _home(name: str) -> Path | None:
    home = os.environ.get("TEAMRACE_HOME")
    if home and os.pathsep in (whole := str(Path(home).expanduser().absolute())):
        raise UserError(
            f"TEAMRACE_HOME, {whole}, has a colon, which would split it in two on a PATH.",
            "Choose a folder without one.",
        )
    return Path(home).expanduser().absolute() / name if home else None
