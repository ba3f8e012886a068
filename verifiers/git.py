"""Run git: as the user has set it up, or on a store of teamrace's own."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from teamrace.verifiers.common.errors import UserError

WITHOUT_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
"""With these variables, git reads no configuration but its repository's."""

_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "teamrace"), ("EMAIL", "teamrace@localhost"))
}
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
# These would start a daemon, leave files in the user's repository, or refuse mixed line ends.
_TURNED_OFF = ("core.fsmonitor", "core.splitIndex", "core.safecrlf")


class GitError(UserError):
    """git failed, or is not installed."""


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str]
    fix: str = "See what `git status` says there."
    """What an error tells the user to do."""

    @classmethod
    def of_user(cls, folder: Path) -> Self:
        """git with the user's settings and filters. Merely looking never rewrites their index."""
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        return cls(folder, inherited | _AUTHOR | {"GIT_OPTIONAL_LOCKS": "0"})

    @classmethod
    def of_store(cls, store: Path, tree: Path) -> Self:
        """git with none of the user's settings, on the git folder `store` and the files `tree`."""
        places = {"GIT_DIR": str(store), "GIT_WORK_TREE": str(tree)}
        variables = {"PATH": os.environ.get("PATH", ""), **WITHOUT_SETTINGS, **_AUTHOR, **places}
        return cls(tree, variables, "Check the files there.")

    def with_variables(self, **variables: str) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def with_fix(self, fix: str) -> Self:
        return replace(self, fix=fix)

    def run(self, *words: str, given: bytes = b"") -> bytes:
        """Return what it prints. `given` is its input."""
        result = self._start(words, given)
        if result.returncode:
            reason = result.stderr.decode(errors="replace").strip().partition("\n")[0]
            reason = reason.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
            raise GitError(f"git failed in {self.folder}: {reason}.", self.fix)
        return result.stdout

    def line(self, *words: str, given: bytes = b"") -> str:
        return os.fsdecode(self.run(*words, given=given)).strip()

    def records(self, *words: str, given: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return split_records(self.run(*words, given=given))

    def tree_rows(self, tree: str) -> list[tuple[str, str, str]]:
        """The name, mode and hash of each file and submodule in a tree or a commit."""
        rows = []
        for record in self.records("ls-tree", "-r", "-z", tree):
            about, _, name = record.partition("\t")
            mode, _, blob = about.split()
            rows.append((name, mode, blob))
        return rows

    def search(self, *words: str) -> bytes:
        """Like `run`, for a command that fails when it finds nothing."""
        return self._start(words, b"").stdout

    def succeeds(self, *words: str, given: bytes = b"") -> bool:
        return self._start(words, given).returncode == 0

    def commit_named(self, name: str) -> str | None:
        found = self.search("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        return found.decode().strip() or None

    def _start(self, words: Iterable[str], given: bytes) -> subprocess.CompletedProcess[bytes]:
        settings = [word for name in _TURNED_OFF for word in ("-c", f"{name}=false")]
        try:
            return subprocess.run(
                ["git", *settings, *words],
                cwd=self.folder,
                env=self.variables,
                input=given,
                capture_output=True,
            )
        except FileNotFoundError as error:
            if error.filename != "git":
                raise
            raise GitError("git is not installed.", "Install it to use a repository.") from None


def split_records(output: bytes) -> list[str]:
    return [os.fsdecode(record) for record in output.split(b"\0")[:-1]]


def join_records(records: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(record) + b"\0" for record in records)
