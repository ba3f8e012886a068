"""Find a task by its name, its folder or its repository."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.manifest import Needs, Value
from teamrace.tasks.definition.task import Task
from teamrace.tasks.importers import autoresearch
from teamrace.tasks.importers.algotune import is_algotune_task, read_algotune_task
from teamrace.tasks.importers.coral import is_coral_task, read_coral_task
from teamrace.tasks.importers.evolve import initial_program, read_imported
from teamrace.tasks.importers.frontier_cs import is_problem, read_problem
from teamrace.tasks.loading.built_in import BUILT_IN, built_in_names
from teamrace.tasks.loading.draft_task import draft_task
from teamrace.tasks.loading.repository import read_repository
from teamrace.tasks.loading.task_folder import read_task
from teamrace.verifiers.common.errors import UserError, suggest


def choose_task(choice: TaskChoice) -> Task:
    """Load the task that the settings name, with whatever they add to its own needs."""
    if choice.drafting:
        return draft_task(choice.drafting, choice.packages)
    typed = choice
    if not is_task_folder(choice.task):
        choice = autoresearch.completed(choice, _folder(choice.task))
    task: Task
    if choice.is_repository:
        task = read_repository(_folder(choice.task), choice)
    else:
        task = load_task(choice.task, choice.params)
    own = task.manifest
    if choice.metric and not (own.score or choice.score or choice.lacks_score):
        raise UserError(
            "--metric names a value that a scoring command prints, and this task has none.",
            "Leave it out, or for a repository, give --score.",
        )
    needs = {
        "packages": own.packages + choice.packages,
        "read_only": own.read_only + _paths(task, choice),
        "env": own.env + choice.env,
        "setup": _setup(task, choice.setup),
        "metric": choice.metric or own.metric,
        "gpu": choice.gpu or own.gpu,
        "limits": own.limits.model_copy(update=choice.limits.model_dump()),
        "timed": own.timed if choice.timed is None else choice.timed,
    }
    return replace(
        task,
        manifest=own.model_copy(update=needs),
        typed=Needs(
            packages=typed.packages,
            read_only=_paths(task, typed),
            env=typed.env,
            setup=typed.setup,
            gpu=typed.gpu,
        ),
        is_trusted=choice.trust,
        allowed=tuple(choice.allowed),
    )


def unscored_repository(choice: TaskChoice) -> Path | None:
    """The repository that the settings name, if neither they nor its files say how to score it."""
    if not choice.lacks_score or choice.drafting:
        return None
    task = choose_task(choice)
    return task.folder if task.settings(choice).lacks_score else None


def _paths(task: Task, choice: TaskChoice) -> list[str]:
    return [str(_beside(task.folder, path)) for path in choice.read_only]


def _setup(task: Task, given: str | None) -> str | None:
    """The user's replaces a task's own, but only runs before the one that an importer needs."""
    own = task.manifest.setup
    return own if own and task.layout else given or own


def load_task(name: str, params: Mapping[str, Value] | None = None) -> Task:
    folder = _folder(name)
    if (folder / "task.toml").exists():
        return read_task(folder, params or {})
    if is_algotune_task(folder):
        return read_algotune_task(folder, params or {})
    if task := read_imported(folder) or _read_other(folder):
        if params:
            raise UserError(f"A task of {task.origin} has no parameters.", "Leave out --param.")
        return task
    raise UserError(
        f"{folder} is not a task folder: it has no task.toml.",
        "For a git repository, give --goal. For a collection, `teamrace tasks FOLDER` "
        "lists its tasks. `teamrace tasks new NAME` writes a task.",
    )


def _read_other(folder: Path) -> Task | None:
    if is_coral_task(folder):
        return read_coral_task(folder)
    return read_problem(folder) if is_problem(folder) else None


def lasting_name(task: Task) -> str:
    """A name that finds the task from any working folder, and after an upgrade."""
    return task.name if task.folder.parent == BUILT_IN else str(task.folder)


def is_task_folder(name: str) -> bool:
    folder = _folder(name)
    formats = (initial_program, is_algotune_task, is_coral_task, is_problem)
    return (folder / "task.toml").exists() or any(has(folder) for has in formats)


def _folder(name: str) -> Path:
    """A built-in name wins over a folder of that name; `./NAME` always means the folder."""
    plain = name.lower().replace("_", "-")
    if plain in built_in_names():
        return BUILT_IN / plain
    folder = Path(os.path.expanduser(name))
    if folder.name == "task.toml":
        folder = folder.parent
    if name and os.path.isdir(folder):
        return folder.resolve()
    fix = (
        "Check the path, or name the task anew." if "/" in name else suggest(name, built_in_names())
    )
    raise UserError(f'There is no task or task folder "{name}".', fix)


def _beside(folder: Path, path: str) -> Path:
    """Resolve a path against the task's folder, or else against the working folder."""
    inside = folder / os.path.expanduser(path)
    return Path(os.path.abspath(inside if os.path.exists(inside) else path))
