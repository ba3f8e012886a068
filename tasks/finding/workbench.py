"""A throwaway copy of a repository, in which commands are tried before any is chosen."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.manifest import Needs
from teamrace.tasks.finding.kits import CMAKE_FOLDER, KITS
from teamrace.tasks.finding.leads import Project
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.ignored_files import ignored_files
from teamrace.tasks.preparing.installed_copies import installed_copies
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.tasks.preparing.user_tools import find_tools
from teamrace.verifiers.patch_rules import leaves
from teamrace.verifiers.sandbox.supervised import CommandResult


def grants_only(given: TaskChoice) -> TaskChoice:
    """The repository, its goal and what the user granted to its commands."""
    needs = {key: getattr(given, key) for key in Needs.model_fields.keys() - {"metric", "timed"}}
    return TaskChoice(task=given.task, goal=given.goal, **needs)


def ready_without_score(
    given: TaskChoice, build: str | None, check: str | None, *, confined: bool, tell: Tell
) -> ReadyRepository:
    """Nothing is protected, since nothing will be judged."""
    commands = {"build": build, "check": check, "time_command": "true", "edit": ["."]}
    choice = grants_only(given).model_copy(update=commands)
    ready = make_ready(choose_task(choice), confined=confined, tell=tell)
    assert isinstance(ready, ReadyRepository)
    return ready


class Workbench:
    """Its copy has all the checkout's ignored files. A race later works out which are needed."""

    def __init__(self, ready: ReadyRepository, folder: Path, typed: Iterable[str]) -> None:
        """`typed` are the user's own commands, whose programs are granted with the usual ones."""
        usual = [each.command for kit in KITS for each in (*kit.builds, *kit.tests, *kit.harnesses)]
        commands = [*typed, *usual]
        tools = find_tools(ready.task.folder, commands, only_named=False, confined=ready.confined)
        grants = replace(
            ready.grants,
            tools=(*ready.grants.tools, *tools.readable),
            later_programs=(*ready.grants.later_programs, *tools.path),
        )
        self.ready = replace(ready, grants=grants)
        self.folder = folder
        self._sandbox = self.ready.sandbox()

    async def fill(self) -> None:
        ready = self.ready
        root = ready.task.folder
        tree = ready.snapshot.tree
        await ready.fill(self.folder, self._sandbox)
        spares: dict[str, Path] = {}
        for installed in installed_copies(ready.grants, tree, [root, tree]):
            spares |= installed.made_by_installing(tree)
        for name, file in (spares | ignored_files(root)).items():
            target = self.folder / name
            if not (os.path.lexists(target) or leaves(self.folder, name)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target)

    def project(self) -> Project:
        """The repository's files, and the programs that CMake has built."""
        built = (self.folder / CMAKE_FOLDER).rglob("*")
        programs = (path for path in built if path.is_file() and os.access(path, os.X_OK))
        names = self.ready.snapshot.git.records("ls-files", "-z")
        return Project(self.folder, [*names, *(str(p.relative_to(self.folder)) for p in programs)])

    async def run(self, command: str, seconds: float | None = None) -> CommandResult:
        """A command that is given `seconds` is a benchmark, and runs as a race would time it."""
        limits = self.ready.task.manifest.limits
        shell = ["bash", "-c", command]
        if not seconds:
            return await self._sandbox.run(shell, self.folder, limits, apart=True)
        limits = limits.model_copy(update={"seconds": min(seconds, limits.seconds)})
        async with self._sandbox.turn(timed=True) as timing:
            return await timing.run(shell, self.folder, limits, apart=True)
