"""The Python that agents get: numpy, scipy and the task's own packages, and nothing of teamrace."""

import functools
import re
import subprocess
import sys
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from teamrace.verifiers.common.api_key import environment_without_key
from teamrace.verifiers.common.app_folders import made_once
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.redaction import redacted

PACKAGES = ("numpy", "scipy")

Installer = Callable[[Sequence[str], Path], str | None]
"""It runs a command that fills a virtual environment, and returns the output if that fails."""


@dataclass(frozen=True)
class TaskPython:
    folder: Path
    needs: tuple[Path, ...]
    """All that must be readable for it to run."""
    packages: tuple[str, ...]
    """Names with versions, for the agents' prompt."""


@functools.cache
def task_python() -> TaskPython:
    """A virtual environment that links to the packages installed here, so it needs no download."""
    distributions = [metadata.distribution(name) for name in PACKAGES]
    links = sorted({entry for found in distributions for entry in _top_level_entries(found)})

    def create(folder: Path) -> None:
        venv.create(folder, symlinks=True)
        for target in links:
            (site_packages(folder)[0] / target.name).symlink_to(target)

    folder = made_once("python", (sys.base_prefix, sys.version, links), create)
    return TaskPython(folder, (*venv_needs(folder), *links), _described(distributions))


def run_as_user(command: Sequence[str], environment: Path) -> str | None:
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment_without_key()
    )
    if not result.returncode:
        return None
    return result.stdout + result.stderr or f"It exited with code {result.returncode}"


def python_with(
    packages: Sequence[str], tell: Callable[[str], None], run_pip: Installer = run_as_user
) -> TaskPython:
    """They are installed once, with a numpy and scipy that suit them."""
    if not set(packages) - set(PACKAGES):
        return task_python()
    wanted = sorted({*PACKAGES, *packages})

    def install(folder: Path) -> None:
        tell(redacted(f"Installing {', '.join(packages)}. This happens once."))
        pip = [f"{folder}/bin/python", "-I", "-m", "pip", "install", "--quiet", "--no-input", "--"]
        failure = run_as_user([sys.executable, "-I", "-m", "venv", str(folder)], folder)
        if failure := failure or run_pip([*pip, *wanted], folder):
            lines = failure.strip().splitlines()
            reason = [line for line in lines if "error" in line.lower()] or lines
            raise UserError(
                f"The task's packages could not be installed: {' '.join(reason[-1:])}.",
                "Check their names and the network. If they need your own login to an index, "
                "name each with --package.",
            )

    folder = made_once("python", (sys.base_prefix, sys.version, wanted), install)
    path = list(map(str, site_packages(folder)))
    names = sorted({re.split(r"[^\w.-]", package)[0] for package in wanted})
    found = [each for name in names for each in metadata.distributions(name=name, path=path)]
    # A package could have turned this environment's `python` into a link to any file.
    interpreter = venv_needs(task_python().folder)
    return TaskPython(folder, (folder, *interpreter), _described(found))


def site_packages(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib/*/site-packages"))


def venv_needs(environment: Path) -> tuple[Path, ...]:
    """A virtual environment, and the interpreter that it was made from."""
    base = (environment / "bin/python").resolve().parents[1]
    # In a Mac's framework, the program in `bin` only starts the one in `Resources`.
    parts = (base / name for name in ("bin", "lib", "lib64", "include", "Python", "Resources"))
    return environment, environment / "bin/python", *parts


def _described(distributions: list[metadata.Distribution]) -> tuple[str, ...]:
    return tuple(f"{found.name} {found.version}" for found in distributions)


def _top_level_entries(distribution: metadata.Distribution) -> set[Path]:
    names = {file.parts[0] for file in distribution.files or ()} | {distribution.name}
    return {Path(str(distribution.locate_file(name))) for name in names - {"..", "__pycache__"}}
