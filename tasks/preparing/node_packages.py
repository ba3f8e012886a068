"""Give each copy a `node_modules` of its own, whose entries link to the installed packages.

One link to the whole folder would not do. A workspace's packages would then be the original's,
and tools such as Vite could not write their caches there.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from teamrace.tasks.definition.task import Repository

_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


def installed_packages(task: Repository, names: Iterable[str]) -> list[Path]:
    """The checkout's `node_modules` folders, unless a set-up may install its own.

    `names` are the repository's files. Each package of a workspace may have such a folder.
    """
    if task.manifest.setup:
        return []
    packages = {os.path.dirname(name) for name in names if os.path.basename(name) == "package.json"}
    folders = (task.folder / package / "node_modules" for package in sorted({"", *packages}))
    return [folder for folder in folders if folder.is_dir()]


def mirror_packages(installed: Path, name: Path, root: Path, tree: Path) -> None:
    """Make the folder `name` in `tree`. The packages were installed as `name` in `root`."""
    if os.path.lexists(tree / name):
        return
    (tree / name).mkdir(parents=True)
    for entry in installed.iterdir():
        place = name / entry.name
        if entry.name in _CACHES:
            continue
        if entry.is_symlink():
            (tree / place).symlink_to(_target(entry, root / place, root))
        elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
            mirror_packages(entry, place, root, tree)
        else:
            (tree / place).symlink_to(entry)


def _target(link: Path, place: Path, root: Path) -> str:
    """A link to something in the repository leads to the same thing in the copy."""
    target = os.path.normpath(place.parent / link.readlink())
    if Path(target).is_relative_to(root):
        return os.path.relpath(target, place.parent)
    return os.path.realpath(link)
