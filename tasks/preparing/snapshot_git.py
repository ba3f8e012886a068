"""Record a snapshot in git: for making patches, and as the repository that each agent sees."""

import os
import re
import shutil

from teamrace.tasks.preparing.additions import Additions
from teamrace.tasks.preparing.ignored_files import is_record
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import join_records
from teamrace.verifiers.patches import BYTE_FOR_BYTE, Snapshot
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

_NEVER_IN_A_PATCH = (f"{STATE_FOLDER}/**", "__pycache__/**", "*.pyc", ".pytest_cache/**")
# A copy keeps only its files' sizes and times. Without this, git would read every file again.
_SETTINGS = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\tlooseCompression = 1\n"


def commit_tree(snapshot: Snapshot, names: list[str]) -> None:
    """Commit those files. The tree's own git folder has no remotes, hooks or history."""
    git = snapshot.git
    store = snapshot.store
    own = snapshot.tree / ".git"
    if not store.exists():
        git.run("init", "--quiet", "--template=")
        (store / "info").mkdir()
        (store / "info/attributes").write_text(BYTE_FOR_BYTE)
        (store / "info/exclude").write_text(f"/{STATE_FOLDER}\n")
        (store / "config").write_text(_SETTINGS)
    git.run("update-index", "--add", "--remove", "-z", "--stdin", given=join_records(names))
    (store / "base").write_bytes(tree := git.run("write-tree"))
    commit = git.run("commit-tree", tree.decode().strip(), "-m", "The starting state")
    # git reads a file again if it is as new as the index, and compares only whole seconds.
    written = (store / "index").stat().st_mtime - 1
    os.utime(store / "index", (written, written))
    shutil.rmtree(own, ignore_errors=True)
    shutil.copytree(store, own, ignore=shutil.ignore_patterns("objects", "base"))
    (own / "objects/info").mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(store / "objects"))
    (own / "HEAD").write_text("ref: refs/heads/main\n")
    (own / "refs/heads/main").write_bytes(commit)
    provided = (re.sub(r"([\\*?\[ ])", r"\\\1", name) for name in _provided(snapshot))
    excluded = "".join(f"/{name}\n" for name in (STATE_FOLDER, *provided))
    (own / "info/exclude").write_bytes(os.fsencode(excluded))


def require_matches(snapshot: Snapshot, pathspecs: list[str], flag: str) -> None:
    for name in pathspecs:
        if not snapshot.git.run("ls-files", "--cached", "--others", "--", name):
            raise UserError(f"{flag} {name} matches no file.", "Check the path or pattern.")


def record_protected(snapshot: Snapshot, pathspecs: list[str]) -> None:
    """List the protected files, and all else that is kept out of patches."""
    git = snapshot.git
    patterns = list(pathspecs)
    protected = git.run("ls-files", "-z", "--", *patterns) if patterns else b""
    additions = Additions.of(snapshot)
    protected += join_records(name for name in additions.brought if not is_record(name))
    (snapshot.store / "protected").write_bytes(protected)
    patterns += [f":(literal){name}" for name in _provided(snapshot)]
    patterns += [f":(literal){name}" for name in additions.rebuilt]
    patterns += [f":(glob)**/{pattern}" for pattern in _NEVER_IN_A_PATCH]
    (snapshot.store / "kept").write_bytes(join_records(patterns))


def _provided(snapshot: Snapshot) -> list[str]:
    """What a set-up, a build or a read-only path has added to the tree."""
    listed = snapshot.git.records("ls-files", "-z", "--others", "--directory")
    return [name.rstrip("/") for name in listed]
