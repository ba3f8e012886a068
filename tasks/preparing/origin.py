"""Where a snapshot came from: the commits that were checked out, and how the files differed."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from teamrace.tasks.preparing.secret_files import holds_secret
from teamrace.verifiers.git import Git
from teamrace.verifiers.patches import Snapshot

SUBMODULE = "160000"
"""The mode that git gives a submodule."""


@dataclass(frozen=True)
class Origin:
    """All names are from the top of the outermost repository."""

    commits: dict[str, str | None]
    """Each checkout's HEAD, by its prefix: "" for the repository, "lib/" for a submodule."""
    uncommitted: list[str]
    """The files that were new, changed or deleted, but for the secrets."""
    secrets: list[str]
    """The files that the snapshot lacks, or has only as they were committed."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self | None:
        """Runs that an earlier release made did not record it."""
        file = snapshot.folder / "origin.json"
        return cls(**json.loads(file.read_text())) if file.exists() else None

    def save(self, snapshot: Snapshot) -> None:
        (snapshot.folder / "origin.json").write_text(json.dumps(asdict(self)))


@dataclass(frozen=True)
class CommittedFile:
    content: bytes
    is_executable: bool


def survey(
    root: Path,
    names: Collection[str],
    linked: Collection[Path],
    only: Collection[str] | None = None,
) -> tuple[Origin, dict[str, CommittedFile | None]]:
    """Hold the files `names` against git's commits. The paths `linked` are not copied.

    Also return the committed form of each file to which a secret has been added since. With
    `only`, that goes for every changed file but those, and None stands for one that is new.
    """
    commits = dict(_checkouts(root, ""))
    committed: dict[str, str] = {}
    changed: set[str] = set()
    for prefix, commit in commits.items():
        if commit:
            git = Git.of_user(root / prefix)
            committed |= {prefix + name: mode for name, mode, _ in git.tree_rows(commit)}
            changed |= {prefix + name for name in _changed(git)}
    present = set(names)
    changed |= present - committed.keys()
    uncommitted = []
    secrets = []
    stand_ins: dict[str, CommittedFile | None] = {}
    for name in sorted(changed):
        if any(map((root / name).is_relative_to, linked)):
            continue
        is_unwanted = only is not None and name not in only
        if is_unwanted and name not in committed:
            stand_ins[name] = None
        elif is_unwanted and committed[name].startswith("100"):
            content = _committed_content(root, commits, name)
            stand_ins[name] = CommittedFile(content, committed[name] == "100755")
        elif name not in present or not holds_secret(root, name):
            uncommitted.append(name)
        elif not committed.get(name, "").startswith("100"):
            secrets.append(name)
        elif holds_secret(root, name, content := _committed_content(root, commits, name)):
            secrets.append(name)
            stand_ins[name] = CommittedFile(content, committed[name] == "100755")
        else:
            uncommitted.append(name)
    return Origin(commits, uncommitted, secrets), stand_ins


def checkout_of(name: str, prefixes: Collection[str]) -> str:
    """The prefix of the innermost checkout that holds the file."""
    return max((prefix for prefix in prefixes if name.startswith(prefix)), key=len)


def _checkouts(root: Path, prefix: str) -> Iterator[tuple[str, str | None]]:
    git = Git.of_user(root / prefix)
    yield prefix, git.commit_named("HEAD")
    for name in _submodules(git):
        if (git.folder / name / ".git").exists():
            yield from _checkouts(root, f"{prefix}{name}/")


def _submodules(git: Git) -> set[str]:
    rows = git.records("ls-files", "-z", "--stage")
    return {row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE)}


def _changed(git: Git) -> set[str]:
    """The tracked files that differ from HEAD, and those whose changes git was told to overlook."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
    names = {row[3:] for row in git.records("status", *options, "--ignore-submodules=dirty")}
    overlooked = (row[2:] for row in git.records("ls-files", "-z", "-v") if row[0] in "Shs")
    names.update(name for name in overlooked if (git.folder / name).is_file())
    return names - _submodules(git)


def _committed_content(root: Path, prefixes: Collection[str], name: str) -> bytes:
    prefix = checkout_of(name, prefixes)
    inner = name.removeprefix(prefix)
    return Git.of_user(root / prefix).run("cat-file", "--filters", f"HEAD:{inner}")
