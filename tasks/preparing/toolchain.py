"""The programs that a task needs on this machine."""

import glob
import shutil
import subprocess
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.verifiers.common.api_key import environment_without_key
from teamrace.verifiers.common.errors import UserError

_SYSTEM_PROGRAMS = (Path("/usr/local/bin"), Path("/usr/bin"), Path("/bin"))


class UnavailableError(UserError):
    """The task is sound, but this machine lacks something that it requires."""


def lacking(task: Task) -> UnavailableError | None:
    """A requirement is a program's name, or a pattern of absolute paths."""
    if task.obstacle:
        return UnavailableError(f"{task.name} {task.obstacle}.", "Choose another task.")
    for name in task.manifest.requires:
        if not (glob.glob(name) if name.startswith("/") else shutil.which(name)):
            install = task.manifest.install
            fix = f"Install it with: {install}" if install else "Install it."
            return UnavailableError(f"{task.name} requires {name}, which is not here.", fix)
    return None


def find_toolchain(task: Task) -> tuple[list[Path], list[Path]]:
    """The folders that its commands must be able to read, and those to put on their PATH."""
    if error := lacking(task):
        raise error
    if command := task.manifest.toolchain:
        result = subprocess.run(
            command,
            shell=True,
            capture_output=True,
            text=True,
            env=environment_without_key(),
            cwd=task.folder,
        )
        root = Path(result.stdout.strip())
        if result.returncode or not (root.is_absolute() and (root / "bin").is_dir()):
            raise UserError(
                f"`{command}` names no toolchain: {result.stderr.strip()}", "Run it to see why."
            )
        return [root / name for name in ("bin", "lib", "include")], [root / "bin"]
    return [], required_folders(task)


def required_folders(task: Task) -> list[Path]:
    """Where the programs that it requires are, unless they are the system's."""
    found = (shutil.which(name) for name in task.manifest.requires if not name.startswith("/"))
    folders = [Path(path).parent for path in found if path]
    return [folder for folder in folders if folder not in _SYSTEM_PROGRAMS]
