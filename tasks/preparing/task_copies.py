"""Copy a task's folder or repository into the cache, and run its set-up there, once."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from teamrace.tasks.definition.task import Repository, Task
from teamrace.tasks.loading.repository import working_files
from teamrace.tasks.preparing.environments import environments_in, users_environment
from teamrace.tasks.preparing.folder_secrets import folder_secrets
from teamrace.tasks.preparing.node_packages import installed_packages, mirror_packages
from teamrace.tasks.preparing.origin import survey
from teamrace.tasks.preparing.parts.conventions import TEST_FILES, pathspecs
from teamrace.tasks.preparing.parts.unseen_files import keep_aside
from teamrace.tasks.preparing.secret_files import left_out_notice
from teamrace.tasks.preparing.snapshot_git import commit_tree, record_protected, require_matches
from teamrace.verifiers.common.api_key import environment_without_key
from teamrace.verifiers.common.app_folders import made_once, made_once_as
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import cut_middle
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.files import Folder

MAX_BYTES = 1 << 30

_LAYOUT = 4
"""Raise it when a snapshot's layout changes, so that older ones in the cache are not used."""

Tell = Callable[[str], None]


def built_folder(task: Task, programs: Sequence[Path], tell: Tell) -> Path:
    """The task's folder, or a copy that has what it includes, is set up, and lacks its secrets."""
    setup, include = task.manifest.setup, task.manifest.include
    sources = [(task.folder / include).resolve(), task.folder] if include else [task.folder]
    if not sources[0].is_dir() or sources[0] in task.folder.parents:
        raise UserError(f"{task.name} cannot include {include}.", "Name a folder beside it.")
    if secrets := folder_secrets(task):
        tell(left_out_notice([os.path.relpath(path, task.folder) for path in secrets]))
    if task.layout:
        return _converted_folder(task, secrets, programs, tell)
    if not (setup or include or secrets):
        return task.folder

    def make(folder: Path) -> None:
        left_out = _leaving_out(secrets, "__pycache__")
        for source in sources:
            shutil.copytree(source, folder, dirs_exist_ok=True, ignore=left_out)
        if setup:
            _set_up(setup, folder, programs, tell)

    files = sorted(path for source in sources for path in source.rglob("*") if path.is_file())
    return private_copy((setup, programs, fingerprint_of(files), secrets), make)


def _converted_folder(
    task: Task, secrets: Sequence[Path], programs: Sequence[Path], tell: Tell
) -> Path:
    """Another format's task, laid out as one of our own."""

    def make(folder: Path) -> None:
        left_out = _leaving_out(secrets, "__pycache__", ".git", ".venv")
        for name, source in task.layout.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, str):
                (folder / name).write_text(source)
            elif source.is_dir():
                shutil.copytree(source, folder / name, ignore=left_out, dirs_exist_ok=True)
            elif source not in secrets:
                shutil.copy(source, folder / name)
        if task.manifest.setup:
            _set_up(task.manifest.setup, folder, programs, tell)

    sources = [source for source in task.layout.values() if isinstance(source, Path)]
    files = sorted(p for source in sources for p in (source, *source.rglob("*")) if p.is_file())
    files = [file for file in files if "__pycache__" not in file.parts]
    return private_copy((task.manifest.setup, task.layout, fingerprint_of(files), secrets), make)


def _leaving_out(secrets: Sequence[Path], *always: str) -> Callable[[str, list[str]], list[str]]:
    """An `ignore` for `shutil.copytree`."""
    return lambda parent, names: [
        name for name in names if name in always or Path(parent, name) in secrets
    ]


def private_copy(identity: object, make: Callable[[Path], None]) -> Path:
    """A folder in the cache that only its owner can enter, since it holds the user's files."""

    def make_privately(folder: Path) -> None:
        folder.parent.chmod(0o700)
        make(folder)

    return made_once("tasks", identity, make_privately)


def take_snapshot(
    task: Repository,
    programs: Sequence[Path],
    tell: Tell,
    finish: Callable[[Path], None],
    finish_identity: object,
    unseen: Mapping[str, Path],
) -> Snapshot:
    """`finish` gets the snapshot's folder once it is set up, and adds to its tree.

    `finish_identity` is all else that the result depends on. The files `unseen`, by their names
    in the repository, are kept beside the tree and not in it.
    """
    root = task.folder
    setup = task.manifest.setup
    choice = task.choice
    given = [path for path in map(Path, task.manifest.read_only) if root in path.parents]
    found = users_environment(task)
    linked = [*given, *([found] if found and root in found.parents else [])]
    names = working_files(root)
    packages = installed_packages(task, names)
    apart = [*linked, *packages, *(root / name for name in unseen)]
    names = [name for name in names if not any(map((root / name).is_relative_to, apart))]
    fingerprint = fingerprint_of(root / name for name in names)
    if sum(size for _, size, *_ in fingerprint) > MAX_BYTES:
        raise UserError(
            f"{root} has more than 1 GiB of files, and each agent would get a copy.",
            "Name the large folders with --read-only, or have git ignore them.",
        )
    protected = pathspecs(TEST_FILES) if choice.protect_tests and not choice.edit else []
    origin, replaced = survey(root, names, apart, task.only_uncommitted)
    stand_ins = {name: file for name, file in replaced.items() if file}
    if origin.secrets:
        tell(left_out_notice(origin.secrets))
    copied = sorted(set(names) - {*origin.secrets, *replaced})
    names = [*copied, *stand_ins]

    def make(folder: Path) -> None:
        snapshot = Snapshot(folder)
        snapshot.tree.mkdir()
        origin.save(snapshot)
        keep_aside(unseen, snapshot.unseen)
        for name, file in stand_ins.items():
            Folder(snapshot.tree).write(name, file.content, executable=file.is_executable)
        for name in copied:
            (snapshot.tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, snapshot.tree / name, follow_symlinks=False)
        _link(given, root, snapshot.tree)
        if setup:
            commit_tree(snapshot, names)  # A set-up may ask git for the version.
            _set_up(setup, snapshot.tree, [*([found / "bin"] if found else []), *programs], tell)
            _set_environments_aside(snapshot)
        for installed in packages:
            mirror_packages(installed, installed.relative_to(root), root, snapshot.tree)
        _link(linked, root, snapshot.tree)
        commit_tree(snapshot, names)
        chosen = [pathspec_of(root, name, "--protect") for name in choice.protect]
        record_protected(snapshot, [*protected, *chosen])
        finish(folder)
        commit_tree(snapshot, names)
        if not unseen:  # With those, it has passed this test once, and may name one of them.
            require_matches(snapshot, chosen, "--protect")
        record_protected(snapshot, [*protected, *chosen])

    identity = (root, fingerprint, origin, setup, programs, linked, protected, choice.protect)
    entries = [entry for folder in packages for entry in sorted(folder.glob("[!.]*"))]
    return Snapshot(
        private_copy(
            (*identity, fingerprint_of([*entries, *unseen.values()]), finish_identity, _LAYOUT),
            make,
        )
    )


def restore_snapshot(saved: Path, name: str) -> Path:
    """Put a run's copy back in the cache if it is gone, since a set-up records its own path."""
    return made_once_as("tasks", name, lambda folder: link_tree(saved, folder))


def link_tree(source: Path, target: Path) -> None:
    """A copy that takes no room where both are on one disk. A snapshot's files never change."""

    def link(original: str, copy: str) -> None:
        try:
            os.link(original, copy)
        except OSError:
            shutil.copy2(original, copy)

    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, symlinks=True, copy_function=link)
    target.chmod(0o700)


def fingerprint_of(files: Iterable[Path]) -> list[tuple[Path, int, int, int]]:
    stats = ((path, path.lstat()) for path in files)
    return [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats]


def _link(paths: Sequence[Path], root: Path, tree: Path) -> None:
    for path in sorted(paths):
        if not os.path.lexists(link := tree / path.relative_to(root)):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)


def _set_up(command: str, folder: Path, programs: Sequence[Path], tell: Tell) -> None:
    """Run the set-up. It is the user's own command, so it has their rights and the network."""
    tell(f"Setting up a copy, once: {command}")
    path = os.pathsep.join([*map(str, programs), os.environ.get("PATH", "")])
    result = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment_without_key() | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode:
        output = cut_middle(result.stdout.decode(errors="replace").strip(), 4000)
        raise UserError(
            f"The set-up exited with code {result.returncode}.\n{output}\n",
            "It runs in a fresh copy, without ignored files.",
        )


def _set_environments_aside(snapshot: Snapshot) -> None:
    """Move environments that the set-up made out of the tree, and link to them instead."""
    for made in [*environments_in(snapshot.tree), *snapshot.tree.glob("node_modules")]:
        if made.is_symlink():
            continue
        (snapshot.folder / "shared").mkdir(exist_ok=True)
        moved = made.rename(snapshot.folder / "shared" / made.name)
        if made.name == "node_modules":
            mirror_packages(moved, Path(made.name), snapshot.tree, snapshot.tree)
        else:
            made.symlink_to(moved)


def pathspec_of(root: Path, name: str, flag: str) -> str:
    path = Path(os.path.normpath(root / name))
    if not path.is_relative_to(root):
        raise UserError(f"{flag} {name} is outside the repository.", "Name a path inside it.")
    return str(path.relative_to(root))


def tree_bytes(folder: Path) -> int:
    """The room that a copy of it takes, where the file system cannot share blocks."""
    entries = (
        f"{parent}/{name}" for parent, folders, files in os.walk(folder) for name in folders + files
    )
    return sum(os.lstat(entry).st_blocks * 512 for entry in entries)
