"""Find the secrets that lie in a task's folder, so that its copies can go without them."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.secret_files import has_secret_content, has_secret_name, holds_secret
from teamrace.tasks.preparing.wishes import is_built_in
from teamrace.verifiers.answer_verifier import INPUT
from teamrace.verifiers.common.app_folders import cache_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import Git, GitError
from teamrace.verifiers.scorer_files import files_of_scorer

_NOT_THE_USER_S = ("__pycache__", ".git", ".venv", "node_modules")


def folder_secrets(task: Task) -> list[Path]:
    """Those that git has not committed, and that the user has not given with --read-only."""
    came_through_ray = task.folder.is_relative_to(cache_folder().resolve())
    if is_built_in(task) or came_through_ray:
        return []
    given = [Path(path) for path in task.typed.read_only]
    sources = [task.folder, *task.beside]
    if task.manifest.include:
        sources.append((task.folder / task.manifest.include).resolve())
    found = {
        root / name
        for source in sources
        for root, name in _uncommitted(source)
        if not any(map((root / name).is_relative_to, given)) and _is_secret(task, root, name)
    }
    if task.adapter and (program := task.example("starter")) in found:
        raise UserError(
            f"Agents start from {program}, which holds a secret.",
            "Take the secret out. If it is no secret, commit the file.",
        )
    return sorted(found)


def _is_secret(task: Task, root: Path, name: str) -> bool:
    file = root / name
    if _is_for_agents(task, file):
        return holds_secret(root, name)
    if file.suffix == ".py" or file.stem == "task":  # These define the task.
        return False
    # A scorer's hidden data often has a name such as secret.txt or answers.key.
    if has_secret_name(name) and file not in _read_by_scorer(task):
        return True
    return has_secret_content(root, name)


def _read_by_scorer(task: Task) -> set[Path]:
    programs = " ".join(file.name for file in task.folder.glob("*.py"))
    return files_of_scorer(task.folder, task.manifest.score or programs)


def _is_for_agents(task: Task, file: Path) -> bool:
    for_agents = [task.folder / INPUT, task.folder / "starter", *task.companions]
    for name, source in task.layout.items():
        if isinstance(source, Path) and PurePosixPath(name).parts[0] in (INPUT, "starter"):
            for_agents.append(source)
    if task.adapter:
        for_agents.append(task.folder / str(task.manifest.file_name))
    return any(map(file.is_relative_to, for_agents))


def _uncommitted(source: Path) -> Iterator[tuple[Path, str]]:
    """Each file as a folder, and its name from there."""
    root = source if source.is_dir() else source.parent
    committed = _committed(root) if source.exists() else set()
    for file in _files_in(source) if source.is_dir() else [source]:
        name = str(file.relative_to(root))
        if name not in committed and file.is_file() and os.access(file, os.R_OK):
            yield root, name


def _files_in(folder: Path) -> Iterator[Path]:
    """Links to folders are followed, as they are in a copy, but none that leads back up."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        above = {os.path.realpath(path) for path in (Path(parent), *Path(parent).parents)}
        inner = (name for name in folders if name not in _NOT_THE_USER_S)
        folders[:] = [name for name in inner if os.path.realpath(f"{parent}/{name}") not in above]
        yield from (Path(parent, name) for name in files)


def _committed(folder: Path) -> set[str]:
    # The folder may be a stranger's, so its git settings must not be able to start a download.
    git = Git.of_user(folder).with_variables(GIT_ALLOW_PROTOCOL="")
    try:
        return set(git.records("ls-tree", "-r", "-z", "--name-only", "HEAD"))
    except GitError:  # It is in no repository.
        return set()
