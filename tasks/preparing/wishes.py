"""What a task's own files ask for, beyond its folder and the sandbox."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from teamrace.tasks.definition.task import Task
from teamrace.tasks.importers.reading import ADAPTERS
from teamrace.tasks.loading.built_in import BUILT_IN
from teamrace.tasks.preparing.credentials import credential_places, credentials_in, is_credential
from teamrace.tasks.preparing.toolchain import required_folders
from teamrace.tasks.preparing.user_tools import Tools, find_tools
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.access import SYSTEM_PATHS

Kind = Literal["path", "tool", "variable", "gpu", "toolchain", "setup", "package"]


@dataclass(frozen=True)
class Wish:
    kind: Kind
    subject: str = ""

    @property
    def key(self) -> str:
        """The form in which an answer is stored."""
        return f"{self.kind} {self.subject}".strip()


def is_built_in(task: Task) -> bool:
    return task.folder.parent == BUILT_IN


def own_setup(task: Task) -> str | None:
    """The set-up that a task brings, unless it is built in or the user typed the same."""
    if is_built_in(task) or task.manifest.setup == task.typed.setup:
        return None
    return task.manifest.setup


def own_packages(task: Task) -> list[str]:
    """The packages that a task brings, unless it is built in or the user typed the same."""
    if is_built_in(task):
        return []
    return [name for name in task.manifest.packages if name not in task.typed.packages]


def wishes_of(task: Task, *, confined: bool) -> list[Wish]:
    """Leave out what the user typed. Raises a UserError if the task asks for credentials."""
    if is_built_in(task):
        return []
    manifest, typed = task.manifest, task.typed
    wishes = [Wish("path", str(path)) for path in _paths_to_ask_for(task)]
    if not task.IS_THE_USER_S_OWN:
        wishes += [Wish("tool", name) for name in _tools_to_ask_for(task)]
    given = {setting.partition("=")[0] for setting in typed.env}
    wishes += [Wish("variable", n) for n in manifest.env if "=" not in n and n not in given]
    if manifest.gpu and not typed.gpu:
        wishes.append(Wish("gpu"))
    if manifest.toolchain:
        wishes.append(Wish("toolchain", manifest.toolchain))
    if not confined:
        wishes += [Wish("package", name) for name in own_packages(task)]
        if setup := own_setup(task):
            wishes.append(Wish("setup", setup))
    return list(dict.fromkeys(wishes))


def named_tools(task: Task, *, confined: bool) -> Tools:
    """The user's toolchains that the commands of a task folder name."""
    manifest = task.manifest
    commands = [*manifest.requires, manifest.run, manifest.score, own_setup(task)]
    return find_tools(task.folder, filter(None, commands), only_named=True, confined=confined)


def refuse_credentials(task: Task, granted: Iterable[Path]) -> None:
    """A toolchain or an environment can be a link to anywhere, so what it led to is checked too."""
    places = credential_places()
    exempt = [task.folder, *_typed_paths(task), *SYSTEM_PATHS]
    for path in map(_real, granted):
        if is_credential(path, places) and not _is_within(path, exempt):
            raise _refusal(task, path, path)


def paths_outside(paths: Iterable[Path], inside: list[Path]) -> Iterator[Path]:
    """Where these paths, and the links within them, lead out of `inside` and the system's."""
    pending, walked = list(paths), list[Path]()
    allowed = [*inside, *SYSTEM_PATHS]
    places = credential_places()
    while pending:
        real = _real(pending.pop(0))
        if not _is_within(real, allowed):
            yield real
            if credentials_in(real, places):  # It will be refused, and may be a whole disk.
                continue
        if not _is_within(real, [*walked, *SYSTEM_PATHS]):
            walked.append(real)
            pending += _links_in(real)


def _paths_to_ask_for(task: Task) -> Iterator[Path]:
    """The sandbox follows no link in a read-only path, but teamrace's copies follow them all."""
    manifest, places = task.manifest, credential_places()
    inside = [task.folder, *_typed_paths(task)]
    named = [_real(task.folder / os.path.expanduser(path)) for path in manifest.read_only]
    found = [path for path in named if not _is_within(path, [*inside, *SYSTEM_PATHS])]
    found += paths_outside(task.copied_paths, [*inside, ADAPTERS, *_files_of_its_format(task)])
    for path in found:
        if secret := credentials_in(path, places):
            raise _refusal(task, path, secret)
        yield path


def _files_of_its_format(task: Task) -> list[Path]:
    """Frontier-CS keeps one header for all its problems. The importer names it, not the task."""
    return list(task.beside) if task.origin == "Frontier-CS" else []


def _tools_to_ask_for(task: Task) -> list[str]:
    typed = _typed_paths(task)
    folders = [] if task.manifest.toolchain else required_folders(task)
    names = named_tools(task, confined=True).names
    names += [str(folder) for folder in folders]
    known = [*typed, *SYSTEM_PATHS]
    return [name for name in names if not _is_within(Path(name), known)]


def _typed_paths(task: Task) -> list[Path]:
    """In a task folder, a typed path could be the task's own link to somewhere else."""
    paths = map(Path, task.typed.read_only)
    return [_real(p) for p in paths if task.IS_THE_USER_S_OWN or not p.is_relative_to(task.folder)]


def _links_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        for name in sorted(folders + files):
            path = Path(parent, name)
            if path.is_symlink() and os.path.exists(path) and not _is_python(_real(path)):
                yield path


def _is_python(path: Path) -> bool:
    """Every virtual environment has a link to its interpreter."""
    is_named_so = re.fullmatch(r"python[\d.]*", path.name) and path.parent.name == "bin"
    return bool(is_named_so) and path.is_file()


def _refusal(task: Task, path: Path, secret: Path) -> UserError:
    what = "is a place for credentials" if secret == path else f"holds credentials, in {secret}"
    return UserError(
        f"{task.name} asks to read {path}, which {what}.",
        "No task is given those, even with --trust. Take that out of the task, or if you mean it, "
        f"give --read-only {shlex.quote(str(path))} yourself.",
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_within(path: Path, roots: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, roots))
