"""Carry a patch over to a repository that has moved on since the patch was made."""

from pathlib import Path

from teamrace.engine.client.scratch_store import Files, ScratchStore, scratch_store
from teamrace.verifiers.git import Git, GitError
from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.patches import Snapshot


class PatchConflictError(Exception):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"It clashes with later work in {listed(names)}.")


def carried_over(patch: bytes, then: Snapshot, now: Snapshot) -> bytes:
    """Merge a patch of the files `then` with those `now`. It is empty if they have it already.

    Raises PatchConflictError.
    """
    if not then.store.exists():
        return patch
    with scratch_store(then) as old, scratch_store(now) as new:

        def brought(files: Files) -> Files:
            return {name: e and new.add(e.mode, old.content(e)) for name, e in files.items()}

        start = old.at_start(old.touched_by(patch))
        today = new.at_start(start)
        if today == start:
            return patch
        merge = new.merge(brought(start), today, brought(old.patched(start, patch)))
        if merge.conflicts:
            raise PatchConflictError(merge.conflicts)
        return new.patch(today, merge.files)


def merged_by_history(patch: bytes, repository: Path, now: Snapshot) -> bytes:
    """The same for a patch from anywhere. The files that it names are found in git's history.

    A patch that fits is returned as it is, and so is what is no patch. Raises PatchConflictError.
    """
    with scratch_store(now) as store:
        try:
            today = store.at_start(store.touched_by(patch))
        except GitError:
            return patch
        if _fits(store, today, patch):
            return patch
        objects = Git.of_user(repository).line("rev-parse", "--git-path", "objects")
        store.borrow_from(repository / objects)
        try:
            return store.patch(today, store.patched(today, patch, "--3way"))
        except GitError:
            if conflicts := store.unmerged():
                raise PatchConflictError(conflicts) from None
            return patch


def _fits(store: ScratchStore, files: Files, patch: bytes) -> bool:
    try:
        store.patched(files, patch)
    except GitError:
        return False
    return True
