"""A repository, made ready. Its answers are patches to a snapshot of it."""

import asyncio
import os
import re
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.task import Repository
from teamrace.tasks.loading.repository import working_files
from teamrace.tasks.preparing.environments import (
    environments_in,
    installed_packages,
    users_environment,
)
from teamrace.tasks.preparing.grants import grants_of, with_environment
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.origin import Origin
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import Tell, take_snapshot, tree_bytes
from teamrace.tasks.preparing.user_tools import find_tools
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.git import Git
from teamrace.verifiers.patch_verifier import PatchVerifier
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.sandbox.isolation import TEMPORARY, namespaces_work
from teamrace.verifiers.sandbox.runner import Grants, Sandbox
from teamrace.verifiers.verifier import Verifier

_IMPORTS_NUMPY = r"^[[:space:]]*(import|from) (numpy|scipy)"
_INLINE_TEST = r'^[[:space:]]*(#\[([a-z_]+::)?test\]|test "|unittest)'
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class ReadyRepository(ReadyTask):
    STARTING_POINT = "untouched repository"
    GRACE_SECONDS = 2

    task: Repository

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder)

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        await self.snapshot.fill(folder, sandbox)

    def _verifier(self, sandbox: Sandbox, baseline: Baseline, *, timed: bool) -> Verifier:
        choice, manifest = self.task.choice, self.task.manifest
        return PatchVerifier(
            snapshot=self.snapshot,
            check=choice.check,
            command=str(choice.score or choice.time_command),
            holds_clock=self.holds_clock,
            timed=timed,
            max_bytes=manifest.max_answer_bytes,
            limits=manifest.limits,
            sandbox=sandbox,
            build=choice.build,
            reader=ScoreReader(manifest.metric, baseline.reading, is_trusted=False),
            timed_limits=self._limits_for_timing(baseline),
        )

    @property
    def copy_bytes(self) -> int:
        return tree_bytes(self.snapshot.tree)

    @property
    def secrets(self) -> list[str]:
        origin = Origin.of(self.snapshot)
        return origin.secrets if origin else []

    @property
    def snapshot_folder(self) -> Path:
        return self.folder

    @property
    def holds_clock(self) -> bool:
        return bool(self.task.choice.time_command)

    @property
    def protected_names(self) -> list[str]:
        """A top folder's many files are one entry."""
        files = self.snapshot.protected
        counts = Counter(file.partition("/")[0] for file in files)
        tops = ((file, file.partition("/")[0]) for file in files)
        names = (f"{counts[top]:,} in {top}/" if counts[top] > 3 else file for file, top in tops)
        return list(dict.fromkeys(names))

    def notes(self) -> list[str]:
        protection = "No files are protected."
        if names := self.protected_names:
            count = len(self.snapshot.protected)
            files = "1 file" if count == 1 else f"{count:,} files"
            if len(names) > _NAMES_SHOWN:
                names = [*names[:_NAMES_SHOWN], "…"]
            protection = f"Protected: {files}: {', '.join(names)}."
        return [
            protection,
            "Agents get the files as they are now, uncommitted ones too, but no ignored ones and "
            "no uncommitted secrets.",
        ]

    def cautions(self) -> list[str]:
        found = []
        if files := self._named_by_commands():
            found.append(f"Agents can change {', '.join(files)}. If they must not, use --protect.")
        if not self.task.choice.check:
            found.append("There is no --check, so a patch that breaks the program can win.")
        if counts := self._inline_tests():
            found.append(
                f"Agents can change {sum(counts.values())} of the tests, which are within "
                f"{shorten(', '.join(counts), 100)}. Read the winner for changes to them."
            )
        return found

    def ignored_part(self, name: str) -> Path | None:
        if not os.path.exists(self.task.folder / name) or os.path.normpath(name) in self.secrets:
            return None
        parts = [*reversed(Path(name).parents), Path(name)]
        return next((p for p in parts if not os.path.lexists(self.snapshot.tree / p)), None)

    def _named_by_commands(self) -> list[str]:
        """The files that the commands name, and that agents may change."""
        root = self.task.folder
        words = re.findall(r"[\w./-]+", " ".join(self.task.choice.commands))
        named = {word.removeprefix("./") for word in words} - set(self.snapshot.protected)
        read_only = list(map(Path, self.task.manifest.read_only))
        return [
            name
            for name in sorted(named.intersection(working_files(root)))
            if os.path.lexists(self.snapshot.tree / name)
            and not any(map((root / name).is_relative_to, read_only))
        ]

    def _inline_tests(self) -> dict[str, int]:
        """How many tests each unprotected file holds. Rust, Zig and D keep them beside the code."""
        search = ["grep", "--untracked", "-zcE", _INLINE_TEST, "--", "*.rs", "*.zig", "*.d"]
        listed = Git.of_user(self.task.folder).search(*search)
        rows = (os.fsdecode(line).split("\0") for line in listed.splitlines())
        protected = set(self.snapshot.protected)
        return {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[0] not in protected}


def prepare_repository(
    task: Repository, copy: Path | None, *, confined: bool, tell: Tell
) -> ReadyRepository:
    """`copy` is the folder of a snapshot to use again."""
    tools = find_tools(task.folder, task.choice.commands, only_named=False, confined=confined)
    comes_first = not task.manifest.packages and _suits(task, tools.path)
    grants = grants_of(task, tools, confined=confined, tell=tell, tools_come_first=comes_first)

    def ready_in(folder: Path) -> ReadyRepository:
        whole = _with_snapshot(grants, task, Snapshot(folder))
        return ReadyRepository(task, folder, whole, confined, tuple(tools.names))

    if copy:
        return ready_in(copy)
    programs = [*grants.programs, grants.python.folder / "bin"]
    # A build can be shared only if every copy is at the same path.
    can_share = task.choice.build and confined and namespaces_work()
    build = (lambda folder: _build_once(ready_in(folder), tell)) if can_share else None
    return ready_in(take_snapshot(task, programs, tell, build).folder)


def _with_snapshot(grants: Grants, task: Repository, snapshot: Snapshot) -> Grants:
    """Add the first virtual environment of: the set-up's, a read-only path, the user's own."""
    shared = snapshot.folder / "shared"
    candidates = [*environments_in(shared), *grants.readable]
    if found := users_environment(task):
        candidates.append(found)
    grants = with_environment(grants, candidates, [task.folder, snapshot.tree])
    return replace(
        grants,
        readable=(*grants.readable, shared, snapshot.store / "objects"),
        tools=(*grants.tools, *installed_packages(task)),
        aliases=(snapshot.tree,),
    )


def _suits(task: Repository, path: list[Path]) -> bool:
    """Whether the user's Python will do. It will not if only ours has the numpy that is needed."""
    search = ["grep", "--untracked", "-qE", _IMPORTS_NUMPY, "--", "*.py"]
    python = next(
        filter(os.path.exists, (f / n for f in path for n in ("python", "python3"))), None
    )
    if not python or not Git.of_user(task.folder).succeeds(*search):
        return True
    # In the repository, a numpy.py of its own would be imported, outside the sandbox.
    trial = subprocess.run([python, "-c", "import numpy"], cwd="/", capture_output=True)
    return not trial.returncode


def _build_once(ready: ReadyRepository, tell: Tell) -> None:
    """Every copy starts from this build. If it fails, the baseline fails too, and says why."""
    command = str(ready.task.choice.build)
    tree = ready.snapshot.tree
    tell(f"Building, once: {command}")
    building = ready.sandbox().run(["bash", "-c", command], tree, ready.task.manifest.limits)
    with ThreadPoolExecutor() as thread:  # The caller's thread may have a running loop.
        thread.submit(asyncio.run, building).result()
    shutil.rmtree(tree / TEMPORARY, ignore_errors=True)
