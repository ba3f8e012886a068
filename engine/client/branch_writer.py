"""Add commits to one of the user's repositories, without touching its files or its index."""

import os
from pathlib import Path

from teamrace.engine.client.scratch_store import (
    EXECUTABLE,
    LINK,
    PLAIN,
    Entry,
    Files,
    ScratchStore,
    entries_in,
    write_tree,
)
from teamrace.tasks.preparing.origin import SUBMODULE
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import Git

_NAMES = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")


def require_free(repository: Path, name: str, commit: str) -> None:
    """Raise unless a new branch at that commit can have that name."""
    git = Git.of_user(repository)
    ref = f"refs/heads/{name}"
    trial = f"start\ncreate {ref} {commit}\nprepare\nabort\n".encode(errors="surrogateescape")
    if git.search("check-ref-format", "--branch", name) != os.fsencode(f"{name}\n"):
        cause = f'git does not allow "{name}" as the name of a branch.'
    elif git.succeeds("show-ref", "--verify", "--quiet", ref):
        cause = f"{repository} has a branch {name} already, and an export changes no branch."
    elif not git.succeeds("update-ref", "--stdin", given=trial):
        cause = (
            f"git cannot make a branch {name} in {repository}. It may clash with another's name."
        )
    else:
        return
    raise UserError(cause, "Choose another name.")


class BranchWriter:
    """Files go through the user's own filters and line ends, as they would with `git add`."""

    def __init__(self, folder: Path, parent: str, store: ScratchStore, index: Path) -> None:
        self.head = parent
        self.has_commits = False
        self._git = Git.of_user(folder).with_variables(GIT_INDEX_FILE=str(index))
        self._store = store
        self._git.run("read-tree", parent)
        self._entries = entries_in(self._git, parent)
        modes = self._git.line("config", "--type=bool", "--default=true", "core.fileMode")
        self._trusts_modes = modes == "true"

    @property
    def folder(self) -> Path:
        return self._git.folder

    def commit(self, files: Files, message: str, *, unless_made: bool = False) -> None:
        """Commit the files, if that changes anything.

        With `unless_made`, it builds on the user's own later commits that hold only such changes.
        """
        converted = {name: entry and self._converted(name, entry) for name, entry in files.items()}
        tree = write_tree(self._git, converted)
        self._entries = entries_in(self._git, tree)
        if unless_made:
            self._advance_towards(tree)
        if self._differences(self.head, tree):
            text = f"{message}\n".encode()
            self.head = self._git.line("commit-tree", tree, "-p", self.head, given=text)
            self.has_commits = True

    def last_changes(self) -> set[str]:
        return self._differences(f"{self.head}^", self.head)

    def taken_back(self) -> set[str]:
        """The files of the last commit that HEAD's history has changed, and then put back.

        A merge would not notice that, and would change them again.
        """
        if not self._git.commit_named("HEAD"):
            return set()
        parent = f"{self.head}^"
        later = self._git.run("rev-list", "--ancestry-path", f"{parent}..HEAD")
        changed = self._git.records("diff-tree", "--stdin", "--no-commit-id", *_NAMES, given=later)
        return self.last_changes().intersection(changed) - self._differences(parent, "HEAD")

    def name_branch(self, name: str) -> None:
        self._git.with_fix("Choose another name.").run("branch", "--", name, self.head)

    def _converted(self, name: str, entry: Entry) -> Entry:
        if entry.mode == SUBMODULE:
            return entry
        old = self._entries.get(name)
        mode = entry.mode
        if mode != LINK and not self._trusts_modes:
            mode = EXECUTABLE if old and old.mode == EXECUTABLE else PLAIN
        is_raw = mode == LINK or self._keeps_crlf(name, old)
        how = "--no-filters" if is_raw else f"--path={name}"
        content = self._store.content(entry)
        return Entry(mode, self._git.line("hash-object", "-w", "--stdin", how, given=content))

    def _keeps_crlf(self, name: str, old: Entry | None) -> bool:
        """A file that was committed with CRLF keeps it. `git add` knows that from the index."""
        if not old or old.mode not in (PLAIN, EXECUTABLE):
            return False
        committed = self._git.run("cat-file", "blob", old.blob)
        if b"\r\n" not in committed:
            return False
        return committed == self._git.run("cat-file", "--filters", f"--path={name}", old.blob)

    def _advance_towards(self, tree: str) -> None:
        if not self._git.commit_named("HEAD"):
            return
        later = ("--reverse", "--first-parent", "--ancestry-path", f"{self.head}..HEAD")
        for commit in self._git.line("rev-list", *later).split():
            if self._differences(self.head, commit) & self._differences(commit, tree):
                return
            self.head = commit

    def _differences(self, first: str, second: str) -> set[str]:
        return set(self._git.records("diff-tree", *_NAMES, first, second))
