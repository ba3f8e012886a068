"""List tasks: the built-in ones, or all those beneath a folder, with why any cannot run here."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.tasks.loading.catalogue import is_task_folder, load_task
from teamrace.tasks.preparing.toolchain import lacking
from teamrace.verifiers.common.errors import UserError

MOST_FOLDERS = 50_000


@dataclass(frozen=True)
class Listed:
    name: str
    """What `run` takes to race on it."""
    label: str
    task: Task | None
    """None if it cannot be read."""
    problem: UserError | None


def list_tasks(folder: str | None = None) -> list[Listed]:
    if folder is None:
        return [_listed(name, name) for name in built_in_names()]
    top = Path(os.path.expanduser(folder))
    return [_listed(str(path), str(path.relative_to(top))) for path in task_folders(folder)]


def task_folders(folder: str) -> list[Path]:
    """In the order in which a person counts: 2 comes before 10."""
    if not os.path.isdir(top := os.path.expanduser(folder)):
        raise UserError(f'There is no folder "{folder}".', "Name a collection's checkout.")
    if not (found := [*_walk(top)]):
        raise UserError(f"There is no task in {folder}.", "Name a collection's checkout.")
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda number: number[0].zfill(12), str(p)))


def _walk(top: str) -> Iterator[Path]:
    for count, (parent, folders, _) in enumerate(os.walk(top)):
        if count > MOST_FOLDERS:
            raise UserError(f"{top} has over {MOST_FOLDERS:,} folders.", "Name a smaller one.")
        try:
            is_task = is_task_folder(os.path.abspath(parent))
        except UserError:
            is_task = True
        folders[:] = [n for n in folders if not (is_task or n[0] == "." or n == "node_modules")]
        if is_task:
            yield Path(parent)


def _listed(name: str, label: str) -> Listed:
    try:
        task = load_task(name)
    except UserError as error:
        return Listed(name, label, None, error)
    return Listed(name, label, task, lacking(task))
