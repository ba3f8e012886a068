"""A repository, made ready. Its answers are patches to a snapshot of it."""

import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.tasks.definition.parts import Parts
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.loading.repository import working_files
from teamrace.tasks.preparing.additions import Additions
from teamrace.tasks.preparing.blocking import wait_for
from teamrace.tasks.preparing.built_files import BUILT_FROM
from teamrace.tasks.preparing.completing import Completion, editable_files, tools_folder
from teamrace.tasks.preparing.environments import (
    editable_imports,
    environments_in,
    users_environment,
)
from teamrace.tasks.preparing.grants import grants_of, with_environment
from teamrace.tasks.preparing.ignored_files import ignored_files, is_record
from teamrace.tasks.preparing.installed_copies import installed_copies, package_prefixes
from teamrace.tasks.preparing.node_packages import installed_packages
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.origin import Origin
from teamrace.tasks.preparing.parts import unseen_files
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.parts.survey import survey_parts
from teamrace.tasks.preparing.parts.words import cautions_about, check_of, grouped, three_parts
from teamrace.tasks.preparing.profiling.profile import take_profile
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.right_code import prove_right_code
from teamrace.tasks.preparing.settling import foreseen
from teamrace.tasks.preparing.task_copies import Tell, fingerprint_of, take_snapshot, tree_bytes
from teamrace.tasks.preparing.user_tools import find_tools
from teamrace.tasks.preparing.usual_builds import TOOLS_VARIABLE, compiling_step
from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.app_folders import make_again_next_time
from teamrace.verifiers.git import Git
from teamrace.verifiers.patch_verifier import PatchVerifier
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.same_work.value_limits import Requirement
from teamrace.verifiers.sandbox.isolation import TEMPORARY, namespaces_work
from teamrace.verifiers.sandbox.runner import Grants, Sandbox
from teamrace.verifiers.verifier import Verifier

_IMPORTS_NUMPY = r"^[[:space:]]*(import|from) (numpy|scipy)"


@dataclass(frozen=True)
class ReadyRepository(ReadyTask):
    STARTING_POINT = "untouched repository"
    GRACE_SECONDS = 2

    task: Repository

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.parts.fence)

    @property
    def parts(self) -> Parts:
        """A run of an earlier release has none, and protects only what its snapshot lists."""
        return self.task.choice.parts or Parts()

    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        await self.snapshot.fill(folder, sandbox)

    def _verifier(self, sandbox: Sandbox, baseline: Baseline, *, timed: bool) -> Verifier:
        choice, manifest = self.task.choice, self.task.manifest
        proven = [baseline.right_code, check_of(choice.parts) if choice.parts else None]
        return PatchVerifier(
            snapshot=self.snapshot,
            check=choice.check,
            command=str(choice.score or choice.time_command),
            holds_clock=self.holds_clock,
            timed=timed,
            max_bytes=manifest.max_answer_bytes,
            limits=manifest.limits,
            sandbox=sandbox,
            build=self.task.build,
            standing_checks=tuple(filter(None, proven)),
            reader=ScoreReader(manifest.metric, baseline.reading, is_trusted=False),
            timed_limits=self._limits_for_timing(baseline),
            record=baseline.record,
            same=tuple(choice.same),
            requirements=tuple(map(Requirement.parse, choice.require)),
        )

    def unseen_verifier(self, sandbox: Sandbox, *, timed: bool) -> Verifier | None:
        if not self.task.choice.unseen:
            return None
        aside = self.snapshot.unseen
        outside = [Path(name) for name in self.parts.unseen if os.path.isabs(name)]
        wider = sandbox.reading([aside, *outside], self.grants.secrets)
        return replace(self, task=unseen_files.as_a_task(self.task, aside)).verifier(
            wider, timed=timed
        )

    @property
    def copy_bytes(self) -> int:
        return tree_bytes(self.snapshot.tree)

    @property
    def secrets(self) -> list[str]:
        origin = Origin.of(self.snapshot)
        return [*(origin.secrets if origin else []), *Additions.of(self.snapshot).secrets]

    @property
    def snapshot_folder(self) -> Path:
        return self.folder

    @property
    def holds_clock(self) -> bool:
        return bool(self.task.choice.time_command)

    @property
    def protected_names(self) -> list[str]:
        return grouped(self.snapshot.protected)

    @property
    def unseen_names(self) -> tuple[str, ...]:
        return self.parts.unseen

    def notes(self) -> list[str]:
        measure = self.snapshot.protected
        unseen = self.parts.unseen if self.task.choice.unseen else None
        return [
            *three_parts(editable_files(self.snapshot), measure, unseen),
            "Agents get the files as they are now, uncommitted ones too, but no uncommitted "
            "secrets, and no ignored files unless the commands need them.",
            *Additions.of(self.snapshot).notes(),
        ]

    def cautions(self) -> list[str]:
        found = cautions_about(self.parts)
        if not self.task.choice.check:
            found.append("There is no --check, so a patch that breaks the program can win.")
        return found

    async def prove_right_code(self, baseline: Baseline) -> Check:
        return await prove_right_code(self.task, self.snapshot, self.sandbox(), baseline)

    async def profile(self, baseline: Baseline) -> str:
        found = await take_profile(self.task, self.snapshot, self.sandbox(), baseline)
        return found.table if found else ""

    def ignored_part(self, name: str) -> Path | None:
        left_out = [*self.secrets, *self.unseen_names]
        if not os.path.exists(self.task.folder / name) or os.path.normpath(name) in left_out:
            return None
        parts = [*reversed(Path(name).parents), Path(name)]
        return next((p for p in parts if not os.path.lexists(self.snapshot.tree / p)), None)


def prepare_repository(
    task: Repository, copy: Path | None, asking: Asking, *, confined: bool, tell: Tell
) -> ReadyRepository:
    """`copy` is the folder of a snapshot to use again, with the parts that its run has stored."""
    if not copy:
        task = task.with_parts(None)
    tools = find_tools(task.folder, task.choice.commands, only_named=False, confined=confined)
    comes_first = not task.manifest.packages and _suits(task, tools.path)
    grants = grants_of(task, tools, confined=confined, tell=tell, tools_come_first=comes_first)

    def ready_in(folder: Path) -> ReadyRepository:
        snapshot = Snapshot(folder)
        whole = _with_snapshot(grants, task, snapshot)
        built = replace(task, found_build=Additions.of(snapshot).build)
        return ReadyRepository(built, folder, whole, confined, tuple(tools.names))

    if copy:
        return ready_in(copy)
    programs = [*grants.programs, grants.python.folder / "bin"]
    # A build can be shared only if every copy is at the same path.
    can_share = confined and namespaces_work()
    ignored = ignored_files(task.folder)
    is_in_doubt = False

    def finish(folder: Path) -> None:
        nonlocal is_in_doubt
        tools_folder(Snapshot(folder)).mkdir(parents=True)  # Only what exists can be granted.
        ready = ready_in(folder)
        completion = Completion(task, ready.snapshot, ready.sandbox(), tell)
        wait_for(
            completion.complete(_installed_only(ready.grants, task, ready.snapshot.tree) | ignored)
        )
        is_in_doubt = completion.is_in_doubt
        ready = ready_in(folder)
        if ready.task.build and can_share:
            _build_once(ready, tell)
        completion.guard_extensions()

    identity = (can_share, _what_completion_depends_on(task, grants, ignored))

    def ready_without(unseen: dict[str, Path]) -> ReadyRepository:
        for name in unseen:
            ignored.pop(name, None)
        folder = take_snapshot(task, programs, tell, finish, identity, unseen).folder
        if is_in_doubt:
            make_again_next_time(folder)
        return ready_in(folder)

    ready = ready_without({})
    parts, scored = survey_parts(ready, ready.task, asking, tell)
    if unseen := unseen_files.originals(task, parts, ready.snapshot):
        ready = ready_without(unseen)  # A set-up or a build may have left traces of them.
    settled = foreseen(ready.task, scored) if scored else ready.task
    return replace(ready, task=settled.with_parts(parts))


def _what_completion_depends_on(
    task: Repository, grants: Grants, ignored: dict[str, Path]
) -> object:
    """The commands count only if they will be tried, so that no set-up is repeated in vain."""
    environment = users_environment(task)
    grants = with_environment(grants, [*grants.readable, *filter(None, [environment])], [])
    spares = _installed_only(grants, task, task.folder) | ignored
    will_try = not all(map(is_record, spares))
    telltale = (".so", *BUILT_FROM) if task.manifest.setup else (".so",)
    will_try |= any(name.endswith(telltale) for name in working_files(task.folder))
    files = fingerprint_of(spares.values())
    choice = task.choice
    if will_try:
        return files, choice.commands, choice.edit, task.manifest.env, task.manifest.limits
    return files, choice.build, compiling_step(task.scoring_command)


def _installed_only(grants: Grants, task: Repository, tree: Path) -> dict[str, Path]:
    """The project's files that only an installed copy has."""
    copies = installed_copies(grants, tree, [task.folder, tree])
    return {name: file for each in copies for name, file in each.made_by_installing(tree).items()}


def _with_snapshot(grants: Grants, task: Repository, snapshot: Snapshot) -> Grants:
    """Add the first virtual environment of: the set-up's, a read-only path, the user's own.

    Where the project itself is installed, commands import the copy, and cannot read the other.
    """
    shared = snapshot.folder / "shared"
    candidates = [*environments_in(shared), *grants.readable]
    if found := users_environment(task):
        candidates.append(found)
    roots = [task.folder, snapshot.tree]
    grants = with_environment(grants, candidates, roots)
    copies = installed_copies(grants, snapshot.tree, roots)
    sources = [each.source for each in copies if each.source is not None]
    for prefix in package_prefixes(grants):
        sources += editable_imports(prefix, roots)
    packages = installed_packages(task, snapshot.git.records("ls-files", "-z", "*package.json"))
    return replace(
        grants,
        readable=(*grants.readable, shared, snapshot.store / "objects"),
        imports=tuple(dict.fromkeys([*grants.imports, *sources])),
        secrets=(*grants.secrets, *(place for each in copies for place in each.places)),
        tools=(*grants.tools, *packages),
        tool_variables={**grants.tool_variables, TOOLS_VARIABLE: str(tools_folder(snapshot))},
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
    command = str(ready.task.build)
    tree = ready.snapshot.tree
    tell(f"Building, once: {command}")
    wait_for(ready.sandbox().run(["bash", "-c", command], tree, ready.task.manifest.limits))
    shutil.rmtree(tree / TEMPORARY, ignore_errors=True)
