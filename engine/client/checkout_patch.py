"""A winner's patch in the form that `git apply` needs in the user's checkout today.

That is the scored patch itself, unless its files have changed since, or git filters them.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from teamrace.engine.client.lost_files import require_needed
from teamrace.engine.client.scratch_store import LINK, Files, ScratchStore, scratch_store
from teamrace.tasks.preparing.origin import Origin, checkout_of
from teamrace.verifiers.git import Git, GitError, join_records
from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.patches import Snapshot

_FILTERS = ("filter", "ident", "working-tree-encoding")
"""Line ends are not among them, since `git apply` sees to those itself."""


@dataclass(frozen=True)
class CheckoutPatch:
    patch: bytes
    remarks: list[str] = field(default_factory=list)


def for_checkout(repository: Path, snapshot: Snapshot, patch: bytes, stored: Path) -> CheckoutPatch:
    """`stored` is the patch's file, for a refusal to point to."""
    if not ((repository / ".git").exists() and snapshot.store.exists()):
        return CheckoutPatch(patch)
    git = Git.of_user(repository)
    origin = Origin.of(snapshot) or Origin({"": None}, [], [])
    with scratch_store(snapshot) as store:
        names = store.touched_by(patch)
        start = store.at_start(names)
        winner = store.patched(start, patch)
        # A secret must not be printed as a patch's context.
        now = {n: start[n] if n in origin.secrets else store.add_from(repository, n) for n in names}
        merge = store.merge(start, now, winner)
        if merge.conflicts:
            before, after = start, winner
            remarks = [
                f"Later work clashes with it in {listed(merge.conflicts)}, so this is the patch as "
                "it was scored. `export --branch NAME --as-scored` gives a branch to merge by hand."
            ]
        elif merge.files == now:
            before, after = start, winner
            remarks = ["Your checkout already has these changes."]
        else:
            before, after = now, merge.files
            remarks = _check_for_losses(repository, store, origin, names, patch, stored)
            if now != start:
                changed = listed(name for name in names if now[name] != start[name])
                remarks.append(f"It is merged with later work in {changed}.")
        if hidden := [name for name in names if name in origin.secrets]:
            remarks.append(
                f"It does not know of the secret that you added to {listed(hidden)}. If git "
                "refuses the patch, take the secret out while you apply it."
            )
        filtered = _filtered(git, names)
        if filtered or before != start:
            before = _cleaned(git, store, before, filtered)
            patch = store.patch(before, _cleaned(git, store, after, filtered))
    return CheckoutPatch(patch, remarks)


def for_snapshot(repository: Path, snapshot: Snapshot, patch: bytes) -> bytes:
    """The way back: a patch in which git's filters have been at work, as one of the real files."""
    git = Git.of_user(repository)
    with scratch_store(snapshot) as store:
        try:
            start = store.at_start(store.touched_by(patch))
            if not (filtered := _filtered(git, start)):
                return patch
            after = dict(store.patched(_cleaned(git, store, start, filtered), patch))
        except GitError:  # It is not in that form. If it is in none, its verdict says why.
            return patch
        for name in filtered:
            if (entry := after[name]) and entry.mode != LINK:
                blob = git.line("hash-object", "-w", "--stdin", given=store.content(entry))
                real = git.run("cat-file", "--filters", f"--path={name}", blob)
                after[name] = store.add(entry.mode, real)
        return store.patch(start, after)


def _check_for_losses(
    repository: Path,
    store: ScratchStore,
    origin: Origin,
    touched: list[str],
    patch: bytes,
    stored: Path,
) -> list[str]:
    gone = {name for name in store.starting if not os.path.lexists(repository / name)}
    lost = gone.difference(touched) | _changed_back(repository, store, origin)
    fix = f"Put it back, or take `export --branch NAME --as-scored`. The patch alone is {stored}."
    require_needed(lost, touched, patch, fix)
    if unused := lost.intersection(origin.uncommitted):
        return [f"It was scored with uncommitted work that is now gone: {listed(unused)}."]
    return []


def _changed_back(repository: Path, store: ScratchStore, origin: Origin) -> set[str]:
    """The files whose uncommitted changes have since been stashed or thrown away."""
    found = set()
    for prefix, commit in origin.commits.items():
        git = Git.of_user(repository / prefix)
        if not (commit and (git.folder / ".git").exists() and git.commit_named(commit)):
            continue
        committed = {prefix + name for name, _, _ in git.tree_rows(commit)}
        differing = {prefix + n for n in git.records("diff-index", "-z", "--name-only", commit)}
        for name in (committed - differing).intersection(origin.uncommitted):
            was = store.starting.get(name)
            is_own = checkout_of(name, origin.commits) == prefix
            if is_own and was and was != store.add_from(repository, name):
                found.add(name)
    return found


def _filtered(git: Git, names: Iterable[str]) -> set[str]:
    rows = git.records("check-attr", "-z", "--stdin", *_FILTERS, given=join_records(names))
    values = zip(rows[::3], rows[2::3], strict=True)
    return {name for name, value in values if value not in ("unspecified", "unset")}


def _cleaned(git: Git, store: ScratchStore, files: Files, names: Iterable[str]) -> Files:
    """The files, with those `names` as the user's git would store them."""
    cleaned = dict(files)
    for name in names:
        if (entry := files[name]) and entry.mode != LINK:
            content = store.content(entry)
            blob = git.line("hash-object", "-w", "--stdin", f"--path={name}", given=content)
            cleaned[name] = store.add(entry.mode, git.run("cat-file", "blob", blob))
    return cleaned
