"""Turn an agent's copy of a repository into a patch, and a patch into a copy.

git reads only our own configuration here, and runs in the sandbox, since the tree is untrusted.
"""

import asyncio
import functools
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.git import WITHOUT_SETTINGS, Git, join_records, split_records
from teamrace.verifiers.patch_rules import leaves
from teamrace.verifiers.patch_summary import left_out_note
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import STATE_FOLDER, Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.verdict import InvalidAnswerError
from teamrace.verifiers.working_copy import copy_tree

BYTE_FOR_BYTE = "* -text -filter -ident -working-tree-encoding !diff\n"
"""With these attributes, git converts no file, and tells a binary one by its content alone."""

_LIMITS = Limits(seconds=300, disk_mb=1 << 16, output_mb=64)
_START = f"""
export GIT_DIR="$PWD/{STATE_FOLDER}/git" GIT_ALTERNATE_OBJECT_DIRECTORIES="$STORE/objects"
BASE=$(cat "$STORE/base")
prepare() {{
    mkdir -p "$GIT_DIR/objects" "$GIT_DIR/refs"
    cp -Rp "$STORE"/{{HEAD,config,index,info}} "$GIT_DIR"
}}
drop() {{ [ ! -s "$1" ] || git reset -q $BASE --pathspec-from-file="$1" --pathspec-file-nul; }}
FENCE="$PWD/{STATE_FOLDER}/fence"
drop_protected() {{ drop "$STORE/kept"; drop "$FENCE"; rm "$FENCE"; }}
changes() {{ git diff-index --cached --no-renames "$@" $BASE; }}
"""
# It stages the copy, and leaves lists of what changed in its own git folder.
_STAGE = """
prepare; cd "$GIT_WORK_TREE"
git diff-files -z --name-only --diff-filter=DT | git update-index -z --force-remove --stdin

# git would skip a folder that has a .git, unless the index has a file in it. So it is given one.
EMPTY=$(git hash-object -w --stdin < /dev/null)
while git ls-files -z --others --exclude-standard | grep -az '/$' > "$GIT_DIR/nested"; do
    while IFS= read -r -d "" folder; do
        printf '100644 %s\\t%s.teamrace-absent\\0' $EMPTY "$folder"
    done < "$GIT_DIR/nested" | git update-index -z --index-info
    ! cmp -s "$GIT_DIR/nested" "$GIT_DIR/earlier" || break
    mv "$GIT_DIR/nested" "$GIT_DIR/earlier"
done
git add --all

# An ignored file that is in the agent's own index was added with --force.
if [ -f .git/index ]; then
    GIT_INDEX_FILE="$PWD/.git/index" git ls-files -z --cached --ignored --exclude-standard || true
fi | while IFS= read -r -d "" name; do
    if [[ -f $name || -L $name ]] && git update-index --add --replace -- "$name"; then
        printf '%s\\0' "$name"
    fi
done > "$GIT_DIR/forced"

drop_protected
git ls-files -z > "$GIT_DIR/staged"
git diff-index --cached -z --numstat -M --diff-filter=A $BASE > "$GIT_DIR/added"
changes -z --numstat --diff-filter=D > "$GIT_DIR/deleted"
"""
_DIFF = """
drop "$GIT_DIR/unwanted"
changes --binary
"""
_APPLY = f"""
prepare; export GIT_WORK_TREE="$PWD"
git apply --cached --whitespace=nowarn {STATE_FOLDER}/given; drop_protected
changes --binary > "$GIT_DIR/clean"
[ ! -s "$GIT_DIR/clean" ] || git apply --whitespace=nowarn "$GIT_DIR/clean"
changes -z --name-only; rm -rf "$GIT_DIR" {STATE_FOLDER}/given
"""


@dataclass(frozen=True)
class Snapshot:
    """A repository as it was when the run began, after any set-up and build."""

    folder: Path
    fence: tuple[str, ...] = ()
    """Git's pathspecs for more that no patch alters. They depend on a race's commands."""

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def store(self) -> Path:
        """A git folder whose index holds the tree, and whose `kept` names what no patch alters."""
        return self.folder / "git"

    @property
    def unseen(self) -> Path:
        """The unseen benchmark's own files, which the tree lacks."""
        return self.folder / "unseen"

    @property
    def git(self) -> Git:
        return Git.of_store(self.store, self.tree)

    @functools.cached_property
    def protected(self) -> list[str]:
        fenced = self.git.records("ls-files", "-z", "--", *self.fence) if self.fence else []
        return sorted({*_listed(self.store / "protected"), *fenced})

    @functools.cached_property
    def guards_tests(self) -> bool:
        return b"conftest.py" in (self.store / "kept").read_bytes()

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        """Copy the tree there. It takes its turn in the pool."""
        async with sandbox.pool.chore():
            await copy_tree(self.tree, folder)
        await asyncio.to_thread(self._lend_objects, folder)

    async def diff(self, copy: Path, sandbox: Sandbox) -> bytes:
        """The copy's changes as a patch, without protected files and binary ones that it made."""
        place = f"export GIT_WORK_TREE={shlex.quote(str(copy))};"
        fault = "The copy cannot be read"
        with scratch() as work:
            self._put_fence_in(work)
            await self._git(place + _STAGE, work, sandbox, fault, copy)
            lists = work / STATE_FOLDER / "git"
            binaries = await asyncio.to_thread(self._made_binaries, lists)
            (lists / "unwanted").write_bytes(join_records(f":(literal){n}" for n in binaries))
            result = await self._git(place + _DIFF, work, sandbox, fault, copy)
            refused = set(_listed(lists / "forced")) - set(_listed(lists / "staged"))
        return result.stdout and left_out_note(binaries, sorted(refused)) + result.stdout

    async def apply(self, patch: bytes, copy: Path, sandbox: Sandbox) -> list[str]:
        """Patch an untouched copy, but for its protected files. Return the names that changed."""
        if not patch:
            return []
        Folder(copy).write(f"{STATE_FOLDER}/given", patch)
        self._put_fence_in(copy)
        result = await self._git(_APPLY, copy, sandbox, "The patch does not apply")
        return split_records(result.stdout)

    def restore(self, copy: Path, name: str) -> None:
        try:
            Folder(copy).write(name, (self.tree / name).read_bytes())
        except FileToolError as error:
            raise InvalidAnswerError(f"The protected file {name} is lost: {error}") from None

    def differs(self, copy: Path, name: str) -> bool:
        ours, theirs = self.tree / name, copy / name
        try:
            if ours.is_symlink() or theirs.is_symlink():
                return ours.readlink() != theirs.readlink()
            is_alike = theirs.is_file() and theirs.stat().st_size == ours.stat().st_size
            return not is_alike or leaves(copy, name) or theirs.read_bytes() != ours.read_bytes()
        except OSError:
            return True

    def _put_fence_in(self, folder: Path) -> None:
        Folder(folder).write(f"{STATE_FOLDER}/fence", join_records(self.fence))

    def _made_binaries(self, lists: Path) -> list[str]:
        """The new binary files, but for those that were moved or copied there.

        git sees a move only if the content is still alike. So a file also counts as moved if a
        binary one with the same suffix is gone.
        """
        gone = {Path(name).suffix for name in _binaries(lists / "deleted")}
        new = [name for name in _binaries(lists / "added") if Path(name).suffix not in gone]
        if not new:
            return []
        staged = self.git.with_variables(GIT_INDEX_FILE=str(lists / "index"))
        known = set(_blobs(self.git).values())
        blobs = _blobs(staged)
        return [name for name in new if blobs[name] not in known]

    def _lend_objects(self, copy: Path) -> None:
        """A copy's git folder reads the snapshot's objects, wherever this machine keeps those."""
        if (alternates := copy / ".git/objects/info/alternates").exists():
            alternates.write_bytes(os.fsencode(self.store / "objects"))

    async def _git(
        self, script: str, folder: Path, sandbox: Sandbox, fault: str, *readable: Path
    ) -> CommandResult:
        variables = WITHOUT_SETTINGS | {"STORE": str(self.store)}
        exports = shlex.join(f"{name}={value}" for name, value in variables.items())
        command = ["bash", "-ec", f"export {exports}; {_START}{script}"]
        paths = [self.store, *readable]
        chores = sandbox.for_work("chore").reading(paths)
        result = await chores.run(command, folder, _LIMITS, apart=True)
        if not result.ok:
            reason = result.stopped_at or result.stderr.decode(errors="replace")
            raise InvalidAnswerError(f"{fault}: {reason}")
        return result


def _listed(file: Path) -> list[str]:
    return split_records(file.read_bytes())


def _binaries(counts: Path) -> list[str]:
    """git counts no lines for a binary file."""
    return [row.removeprefix("-\t-\t") for row in _listed(counts) if row.startswith("-\t-\t")]


def _blobs(git: Git) -> dict[str, str]:
    """The hash of each file in the index, by its name."""
    rows = (record.partition("\t") for record in git.records("ls-files", "-z", "--stage"))
    return {name: about.split()[1] for about, _, name in rows}
