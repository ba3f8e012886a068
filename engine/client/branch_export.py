"""Give a proposal as a branch of its repository.

The branch starts at the commit of the proposal's snapshot, so it has the very files that were
measured. That is HEAD, unless the patch was asked for as it was scored.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.client.branch_writer import BranchWriter, require_free
from teamrace.engine.client.lost_files import require_needed
from teamrace.engine.client.proposal import Proposal
from teamrace.engine.client.scratch_store import (
    LINK,
    Entry,
    Files,
    ScratchStore,
    entries_in,
    scratch_store,
)
from teamrace.tasks.preparing.origin import SUBMODULE, Origin, checkout_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.git import Git
from teamrace.verifiers.name_lists import listed

_AS_A_PATCH = "`export --best | git apply` changes your checkout instead."
_UNCOMMITTED = "Add the uncommitted work that the race began with"


@dataclass(frozen=True)
class Step:
    """One commit of a branch."""

    message: str
    files: Files
    is_the_user_s: bool = False


def export_branch(
    repository: Path, proposal: Proposal, messages: Sequence[str], name: str
) -> list[str]:
    """Returns remarks on anything that the branch holds besides the patches."""
    origin = Origin.of(proposal.snapshot)
    git = Git.of_user(repository)
    commits = list(zip(messages, proposal.patches, strict=True))
    with scratch_store(proposal.snapshot) as store:
        if origin and _is_in_history(git, origin.commits[""]):
            touched = {name for patch in proposal.patches for name in store.touched_by(patch)}
            # A set-up may have changed a file before the winner did.
            start = store.at_start({*origin.uncommitted, *touched})
            steps = [Step(_UNCOMMITTED, start, is_the_user_s=True)]
            steps += [
                Step(message, store.patched(store.at_start(touched), patch))
                for message, patch in commits
            ]
            _refuse_to_replace_ignored(repository, store, steps[-1].files)
            return write_branch(repository, store, origin.commits, steps, name)
        head = head_of(repository)
        uncommitted = origin.uncommitted if origin else []
        steps = [
            Step(message, _merged_into(git, head, store, uncommitted, patch))
            for message, patch in commits
        ]
        _refuse_to_replace_ignored(repository, store, steps[-1].files)
        write_branch(repository, store, {"": head}, steps, name)
    return ["The commit on which the race began is not to be found, so the branch starts at HEAD."]


def head_of(repository: Path) -> str:
    if not (head := Git.of_user(repository).commit_named("HEAD")):
        raise UserError(f"{repository} has no commit.", "Make a first commit there.")
    return head


def write_branch(
    repository: Path,
    store: ScratchStore,
    parents: dict[str, str | None],
    steps: Sequence[Step],
    name: str,
) -> list[str]:
    """Commit the steps on `parents`, which are by prefix, as an `Origin` has them.

    A submodule whose files change gets commits of its own, on a branch of the same name.
    """
    remarks = []
    with scratch() as indexes:
        writers = _writers(repository, store, parents, steps, indexes)
        for step in steps:
            _commit(step, writers, parents)
            if step.is_the_user_s:
                remarks += _review_uncommitted(writers)
        named = [w for prefix, w in writers.items() if w.has_commits or not prefix]
        for writer in named:
            require_free(writer.folder, name, writer.head)
        for writer in named:
            writer.name_branch(name)
    remarks += [
        f"The submodule {writer.folder} has a branch of that name too. Push it first."
        for writer in named
        if writer is not writers[""]
    ]
    return remarks


def _writers(
    repository: Path,
    store: ScratchStore,
    parents: dict[str, str | None],
    steps: Sequence[Step],
    indexes: Path,
) -> dict[str, BranchWriter]:
    """One for the repository, and for each submodule that has changes. Inner ones come first."""
    names = [name for step in steps for name in step.files]
    writers = {}
    for number, prefix in enumerate(sorted(parents, key=len, reverse=True)):
        if prefix and not any(name.startswith(prefix) for name in names):
            continue
        folder = repository / prefix
        parent = parents[prefix]
        if not (parent and (folder / ".git").exists() and Git.of_user(folder).commit_named(parent)):
            raise UserError(
                f"The submodule {folder} lacks the commit on which the race began.",
                "Run `git submodule update --init --recursive` on that commit of the repository.",
            )
        writers[prefix] = BranchWriter(folder, parent, store, indexes / str(number))
    return writers


def _commit(step: Step, writers: dict[str, BranchWriter], parents: dict[str, str | None]) -> None:
    for prefix, writer in writers.items():
        files = {
            name.removeprefix(prefix): entry
            for name, entry in step.files.items()
            if checkout_of(name, parents) == prefix
        }
        for inner, parent in parents.items():
            head = writers[inner].head if inner in writers else parent
            if inner and head and checkout_of(inner[:-1], parents) == prefix:
                files[inner[:-1].removeprefix(prefix)] = Entry(SUBMODULE, head)
        writer.commit(files, step.message, unless_made=step.is_the_user_s)


def _review_uncommitted(writers: dict[str, BranchWriter]) -> list[str]:
    """Name the user's work that has just been committed. Refuse any that was since taken back."""
    busy = [(prefix, writer) for prefix, writer in writers.items() if writer.has_commits]
    if undone := [prefix + name for prefix, writer in busy for name in writer.taken_back()]:
        raise UserError(
            f"The race began with uncommitted work in {listed(undone)}, which a later commit took "
            "back. Merging a branch would undo that commit.",
            _AS_A_PATCH,
        )
    if added := [prefix + name for prefix, writer in busy for name in writer.last_changes()]:
        return [
            "Its first commit has your uncommitted work, which was scored with it: "
            f"{listed(added)}. Before you merge, commit those files."
        ]
    return []


def _refuse_to_replace_ignored(repository: Path, store: ScratchStore, winner: Files) -> None:
    """`git merge` and `git switch` overwrite an ignored file without a word."""
    replaced = []
    for name, entry in winner.items():
        file = repository / name
        if name in store.starting or not os.path.lexists(file):
            continue
        is_ignored = Git.of_user(file.parent).succeeds("check-ignore", "-q", f"./{file.name}")
        if is_ignored and store.add_from(repository, name) != entry:
            replaced.append(name)
    if replaced:
        raise UserError(
            f"The winner adds {listed(replaced)}. You have an ignored file there, which merging "
            "the branch would overwrite.",
            "Move yours away first.",
        )


def _is_in_history(git: Git, commit: str | None) -> bool:
    """A commit that was amended or rebased is not. Merging a branch from it would undo that."""
    if not (commit and git.commit_named(commit)):
        return False
    branches = ("refs/heads", "refs/remotes", "refs/tags")
    if git.line("for-each-ref", "--count=1", "--contains", commit, *branches):
        return True
    return git.succeeds("merge-base", "--is-ancestor", commit, "HEAD")


def _merged_into(
    git: Git, head: str, store: ScratchStore, uncommitted: list[str], patch: bytes
) -> Files:
    """The patch's files, after a three-way merge with those of the commit `head`."""
    entries = entries_in(git, head)
    submodules = tuple(f"{name}/" for name, entry in entries.items() if entry.mode == SUBMODULE)

    def checked_out(name: str) -> Entry | None:
        if not (entry := entries.get(name)) or entry.mode == SUBMODULE:
            return None
        how = ["blob"] if entry.mode == LINK else ["--filters", f"--path={name}"]
        return store.add(entry.mode, git.run("cat-file", *how, entry.blob))

    touched = store.touched_by(patch)
    if inner := [name for name in touched if name.startswith(submodules)]:
        raise UserError(
            f"The race's commit is not to be found, and {listed(inner)} is in a submodule.",
            _AS_A_PATCH,
        )
    lost = {name for name in store.starting if name not in entries and name not in touched}
    lost |= {name for name in uncommitted if checked_out(name) != store.starting.get(name)}
    own = [name for name in lost if not name.startswith(submodules)]
    require_needed(own, touched, patch, f"Commit it first. {_AS_A_PATCH}")
    ours = {name: checked_out(name) for name in touched}
    start = store.at_start(touched) if store.starting else ours
    merge = store.merge(start, ours, store.patched(start, patch))
    if merge.conflicts:
        raise UserError(f"The winner clashes with HEAD in {listed(merge.conflicts)}.", _AS_A_PATCH)
    return merge.files
