"""A task, packed to travel to a node that shares no disk with the engine."""

import hashlib
import io
import os
import tarfile
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.config import RunConfig
from teamrace.tasks.catalogue import choose_task, lasting_name
from teamrace.tasks.ready import ReadyTask, make_ready
from teamrace.tasks.snapshots import restore_snapshot
from teamrace.verifiers.places import made_once


@dataclass(frozen=True)
class Parcel:
    name: str
    files: bytes | None
    """A tar archive. None for a built-in task."""
    snapshot: str | None
    """A repository's name in the cache."""
    variables: dict[str, str]
    head_start: bytes


def pack(ready: ReadyTask, head_start: bytes) -> Parcel:
    task, files = ready.task, None
    if os.path.isabs(lasting_name(task)):
        with tarfile.open(
            fileobj=(packed := io.BytesIO()), mode="w", dereference=not task.repository
        ) as archive:
            archive.add(ready.folder if task.repository else task.folder, task.name)
            if include := task.manifest.include:
                archive.add(
                    (task.folder / include).resolve(), os.path.normpath(f"{task.name}/{include}")
                )
        files = packed.getvalue()
    snapshot = ready.folder.name if task.repository else None
    return Parcel(task.name, files, snapshot, dict(ready.grants.variables), head_start)


def unpack(parcel: Parcel, config: RunConfig) -> ReadyTask:
    """It installs the task's packages and runs its set-up, if this node has not done so yet."""

    def extract(folder: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(parcel.files or b"")) as archive:
            archive.extractall(folder, filter="tar")
        if parcel.snapshot:  # Only the snapshot is used, but the task must look like a repository.
            (folder / parcel.name / ".git").mkdir()

    task, copy = parcel.name, None
    if parcel.files:
        folder = (
            made_once("parcels", hashlib.sha256(parcel.files).hexdigest(), extract) / parcel.name
        )
        task, copy = (
            str(folder),
            restore_snapshot(folder, parcel.snapshot) if parcel.snapshot else None,
        )
    os.environ.update(
        {name: value for name, value in parcel.variables.items() if name not in ("PATH", "HOME")}
    )
    return make_ready(
        choose_task(config.model_copy(update={"task": task})), confined=config.sandbox, copy=copy
    )
