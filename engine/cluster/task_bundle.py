"""A task, packed to travel to a node that shares no disk with the engine."""

import hashlib
import io
import os
import tarfile
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.events import TaskFacts
from teamrace.tasks.loading.catalogue import choose_task, lasting_name
from teamrace.tasks.preparing.ready import ReadyTask, make_ready
from teamrace.tasks.preparing.task_copies import restore_snapshot
from teamrace.verifiers.common.app_folders import made_once


@dataclass(frozen=True)
class TaskBundle:
    name: str
    files: bytes | None
    """A tar archive. None for a built-in task."""
    snapshot: str | None
    """A repository's name in the cache."""
    variables: dict[str, str]
    """Those of the user's own that the task is given."""
    head_start: bytes
    facts: TaskFacts | None = None


def pack(ready: ReadyTask, head_start: bytes, facts: TaskFacts | None = None) -> TaskBundle:
    task, files = ready.task, None
    # A value that the task sets itself is for its sandbox, and must not reach the node's process.
    variables = {name: os.environ[name] for name in task.manifest.env if "=" not in name}
    root = Path(os.path.commonpath([task.folder.parent, *task.beside]))
    name = str(task.folder.relative_to(root))
    if os.path.isabs(lasting_name(task)):
        with tarfile.open(
            fileobj=(packed := io.BytesIO()), mode="w", dereference=not task.repository
        ) as archive:
            archive.add(ready.folder if task.repository else task.folder, name)
            for path in task.beside:
                archive.add(path, path.relative_to(root))
            if include := task.manifest.include:
                archive.add(
                    (task.folder / include).resolve(), os.path.normpath(f"{name}/{include}")
                )
        files = packed.getvalue()
    snapshot = ready.folder.name if task.repository else None
    return TaskBundle(name, files, snapshot, variables, head_start, facts)


def unpack(bundle: TaskBundle, config: RunConfig) -> ReadyTask:
    """It installs the task's packages and runs its set-up, if this node has not done so yet."""

    def extract(folder: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(bundle.files or b"")) as archive:
            archive.extractall(folder, filter="tar")
        if bundle.snapshot:  # Only the snapshot is used, but the task must look like a repository.
            (folder / bundle.name / ".git").mkdir()

    task, copy = bundle.name, None
    if bundle.files:
        folder = (
            made_once("bundles", hashlib.sha256(bundle.files).hexdigest(), extract) / bundle.name
        )
        task, copy = (
            str(folder),
            restore_snapshot(folder, bundle.snapshot) if bundle.snapshot else None,
        )
    os.environ.update(
        {name: value for name, value in bundle.variables.items() if name not in ("PATH", "HOME")}
    )
    # The engine packs only a task that the user has allowed.
    allowed = config.model_copy(update={"task": task, "trust": True})
    return make_ready(choose_task(allowed), confined=config.sandbox, copy=copy)
