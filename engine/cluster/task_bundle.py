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
from teamrace.tasks.preparing.folder_secrets import folder_secrets
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import restore_snapshot
from teamrace.verifiers.common.app_folders import made_once_as


@dataclass(frozen=True)
class TaskBundle:
    name: str
    files: bytes | None
    """A tar archive. None for a built-in task."""
    snapshot: str | None
    """A repository's name in the cache."""
    variables: dict[str, str]
    """Those of the user's own that the task is given."""
    facts: TaskFacts | None = None


def pack(ready: ReadyTask, facts: TaskFacts | None = None) -> TaskBundle:
    task = ready.task
    snapshot = ready.snapshot_folder
    files = None
    # A value that the task sets itself is for its sandbox, and must not reach the node's process.
    variables = {name: os.environ[name] for name in task.manifest.env if "=" not in name}
    root = Path(os.path.commonpath([task.folder.parent, *task.beside]))
    name = str(task.folder.relative_to(root))
    if os.path.isabs(lasting_name(task)):
        sources = {name: snapshot or task.folder}
        sources |= {str(path.relative_to(root)): path for path in task.beside}
        if include := task.manifest.include:
            sources[os.path.normpath(f"{name}/{include}")] = (task.folder / include).resolve()
        secrets = {
            str(Path(place, secret.relative_to(source)))
            for secret in ([] if snapshot else folder_secrets(task))
            for place, source in sources.items()
            if secret.is_relative_to(source)
        }
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", dereference=not snapshot) as archive:
            for place, source in sources.items():
                archive.add(source, place, filter=lambda m: None if m.name in secrets else m)
        files = packed.getvalue()
    snapshot_name = snapshot.name if snapshot else None
    return TaskBundle(name, files, snapshot_name, variables, facts)


def unpack(bundle: TaskBundle, config: RunConfig) -> ReadyTask:
    """It installs the task's packages and runs its set-up, if this node has not done so yet."""

    def extract(folder: Path) -> None:
        folder.chmod(0o700)
        with tarfile.open(fileobj=io.BytesIO(bundle.files or b"")) as archive:
            archive.extractall(folder, filter="tar")
        if bundle.snapshot:  # Only the snapshot is used, but the task must look like a repository.
            (folder / bundle.name / ".git").mkdir()

    task = bundle.name
    copy = None
    if bundle.files:
        name = hashlib.sha256(bundle.files).hexdigest()[:16]
        if bundle.snapshot:  # `delete` finds a repository's copies by this name.
            name = f"{bundle.snapshot}-{name}"
        folder = made_once_as("bundles", name, extract) / bundle.name
        task = str(folder)
        if bundle.snapshot:
            copy = restore_snapshot(folder, bundle.snapshot)
    os.environ.update(
        {name: value for name, value in bundle.variables.items() if name not in ("PATH", "HOME")}
    )
    # The engine packs only a task that the user has allowed.
    allowed = config.model_copy(update={"task": task, "trust": True})
    return make_ready(choose_task(allowed), confined=config.sandbox, copy=copy)
