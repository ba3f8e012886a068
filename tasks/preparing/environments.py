"""A repository's virtual environment, and the editable installs in it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from teamrace.tasks.definition.task import Repository
from teamrace.verifiers.sandbox.task_python import site_packages


def environments_in(folder: Path) -> list[Path]:
    return sorted(marker.parent for marker in folder.glob("*/pyvenv.cfg"))


def users_environment(task: Repository) -> Path | None:
    """The repository's own, or else the active one. Declared packages take the place of both."""
    if task.manifest.packages:
        return None
    name = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    active = Path(name).resolve() if name else None
    inside = environments_in(task.folder)
    return inside[0] if inside and active not in inside else active


def editable_imports(environment: Path, roots: Sequence[Path]) -> list[Path]:
    """The folders, relative to a root, from which the environment imports the original.

    Put on a copy's PYTHONPATH, they win over it.
    """
    found = (
        path.relative_to(root)
        for folder in site_packages(environment)
        for path in _import_folders(folder)
        for root in roots
        if path.is_relative_to(root) and not path.is_relative_to(environment.resolve())
    )
    return list(dict.fromkeys(found))


def _import_folders(packages: Path) -> Iterator[Path]:
    for file in sorted([*packages.glob("*.pth"), *packages.glob("*.egg-link")]):
        lines = file.read_text(errors="replace").splitlines()
        yield from (Path(line).resolve() for line in lines if line.startswith("/"))
    for finder in sorted(packages.glob("_*editable*.py")):  # These map each package to its path.
        for text in re.findall(r"""['"](/[^'"\n]+)['"]""", finder.read_text(errors="replace")):
            path = Path(text).resolve()
            yield path.parents[1] if path.name == "__init__.py" else path.parent
