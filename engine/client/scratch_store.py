"""A throwaway git store, in which a snapshot's files are patched, merged and compared.

It holds files byte for byte, as agents had them. Neither the run nor the repository is changed.
"""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.git import Git, GitError, join_records
from teamrace.verifiers.patches import BYTE_FOR_BYTE, Snapshot

PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"


@dataclass(frozen=True)
class Entry:
    """A file as git lists it."""

    mode: str
    blob: str


Files = Mapping[str, Entry | None]
"""Some of a tree's files, by name. None stands for a file that the tree does not have."""


@dataclass(frozen=True)
class Merge:
    files: Files
    conflicts: list[str]


class ScratchStore:
    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        store = folder / "git"
        self._alternates = store / "objects/info/alternates"
        self._git = Git.of_store(store, folder).with_fix("`export --best` gives the patch alone.")
        self._git.run("init", "--quiet", "--template=")
        (store / "info").mkdir()
        (store / "info/attributes").write_text(BYTE_FOR_BYTE)
        self.starting: dict[str, Entry] = {}
        """All the snapshot's files. It is empty if the run has no snapshot."""
        if (base := snapshot.store / "base").exists():
            self.borrow_from(snapshot.store / "objects")
            self.starting = entries_in(self._git, base.read_text().strip())

    def borrow_from(self, objects: Path) -> None:
        """Read another git folder's objects too."""
        with self._alternates.open("ab") as file:
            file.write(os.fsencode(objects) + b"\n")

    def at_start(self, names: Iterable[str]) -> Files:
        return {name: self.starting.get(name) for name in names}

    def touched_by(self, patch: bytes) -> list[str]:
        rows = self._git.records("apply", "--numstat", "-z", given=patch)
        return sorted({row.split("\t", 2)[2] for row in rows})

    def content(self, entry: Entry) -> bytes:
        return self._git.run("cat-file", "blob", entry.blob)

    def add(self, mode: str, content: bytes) -> Entry:
        return Entry(mode, self._git.line("hash-object", "-w", "--stdin", given=content))

    def add_from(self, root: Path, name: str) -> Entry | None:
        """The file as it is on the disk. One that lies beyond a link is not the folder's."""
        path = root / name
        if path.parent.resolve() != (root.resolve() / name).parent:
            return None
        if path.is_symlink():
            return self.add(LINK, os.fsencode(os.readlink(path)))
        if not path.is_file():
            return None
        mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else PLAIN
        return self.add(mode, path.read_bytes())

    def patched(self, files: Files, patch: bytes, *options: str) -> Files:
        """Raises GitError if the patch does not apply to them."""
        self._tree(files)
        self._git.run("apply", "--cached", "--whitespace=nowarn", *options, given=patch)
        result = entries_in(self._git, self._git.line("write-tree"))
        return {name: result.get(name) for name in {*files, *result}}

    def unmerged(self) -> list[str]:
        """The files in which the last three-way `patched` found conflicts."""
        rows = self._git.records("ls-files", "-z", "--unmerged")
        return sorted({row.partition("\t")[2] for row in rows})

    def patch(self, before: Files, after: Files) -> bytes:
        trees = self._tree(before), self._tree(after)
        return self._git.run("diff-tree", "-r", "--binary", "--no-renames", *trees)

    def merge(self, base: Files, ours: Files, theirs: Files) -> Merge:
        """Put the changes from `base` to `theirs` into `ours`. All three have the same names."""
        files = dict(ours)
        conflicts = []
        for name in sorted(base):
            if ours[name] == base[name]:
                files[name] = theirs[name]
            elif ours[name] != theirs[name]:
                change = self.patch({name: base[name]}, {name: theirs[name]})
                try:
                    files |= self.patched({name: ours[name]}, change, "--3way")
                except GitError:
                    conflicts.append(name)
        return Merge(files, conflicts)

    def _tree(self, files: Files) -> str:
        """Make the index hold just these files, and return its tree."""
        self._git.run("read-tree", "--empty")
        return write_tree(self._git, {name: entry for name, entry in files.items() if entry})


@contextlib.contextmanager
def scratch_store(snapshot: Snapshot) -> Iterator[ScratchStore]:
    with scratch() as folder:
        yield ScratchStore(snapshot, folder)


def entries_in(git: Git, tree: str) -> dict[str, Entry]:
    return {name: Entry(mode, blob) for name, mode, blob in git.tree_rows(tree)}


def write_tree(git: Git, files: Files) -> str:
    """Put the files in git's index, or take them out of it, and return its tree."""
    gone = [name for name, entry in files.items() if not entry]
    git.run("update-index", "-z", "--force-remove", "--stdin", given=join_records(gone))
    rows = (f"{entry.mode} {entry.blob}\t{name}" for name, entry in files.items() if entry)
    git.run("update-index", "-z", "--index-info", given=join_records(rows))
    return git.line("write-tree")
