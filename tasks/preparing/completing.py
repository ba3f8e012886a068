"""Bring along or rebuild the ignored files that a repository's commands need.

The commands are tried in a throwaway copy that has the checkout's ignored files. A file that they
open, and do not make themselves, is needed. It is copied if nothing that agents can edit goes
into it. Otherwise it must be built anew for each patch.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.additions import Additions
from teamrace.tasks.preparing.built_files import (
    CODE,
    is_compiled,
    is_extension,
    namesakes,
    sources_of,
)
from teamrace.tasks.preparing.ignored_files import files_under, is_record
from teamrace.tasks.preparing.installed_copies import commands_python
from teamrace.tasks.preparing.secret_files import has_secret_content, left_out_notice
from teamrace.tasks.preparing.task_copies import Tell, pathspec_of
from teamrace.tasks.preparing.usual_builds import (
    builds_for,
    compiling_step,
    install_tools,
    remaking,
)
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import cut_middle, without_colours
from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.opened_files import watching
from teamrace.verifiers.patch_rules import leaves
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.runner import Sandbox

_SOURCES_SHOWN = 3


@dataclass
class _Trial:
    """What the commands did with the files in question."""

    failure: str = ""
    """The output of the first command that failed."""
    read: set[str] = field(default_factory=set)
    made: set[str] = field(default_factory=set)


class Completion:
    """It works on a snapshot that is set up, and not yet built."""

    def __init__(self, task: Repository, snapshot: Snapshot, sandbox: Sandbox, tell: Tell) -> None:
        self.is_in_doubt = False
        """Whether the commands failed whatever they were given, so their needs are not known."""
        self._task = task
        self._snapshot = snapshot
        self._sandbox = sandbox
        self._tell = tell
        self._folders = set(map(os.path.dirname, snapshot.git.records("ls-files", "-z")))
        self._extensions_before = self._provided_extensions()
        self._editable = editable_files(snapshot)
        if specs := [pathspec_of(task.folder, name, "--edit") for name in task.choice.edit]:
            chosen = set(snapshot.git.records("ls-files", "-z", "--", *specs))
            self._editable = [name for name in self._editable if name in chosen]
        self._spares: dict[str, Path] = {}
        """The files in question, each with where it can be copied from."""
        self._made: set[str] = set()
        """Those of them that any trial has made."""

    async def complete(self, ignored: Mapping[str, Path]) -> None:
        """`ignored` are the files that a copy lacks, each by the name that it would have there."""
        tree = self._snapshot.tree
        additions = Additions()
        self._refuse_read_only_builds()
        lacking = {
            name: file
            for name, file in ignored.items()
            if not (os.path.lexists(tree / name) or leaves(tree, name))
        }
        self._bring({name: file for name, file in lacking.items() if is_record(name)}, additions)
        self._spares = {name: file for name, file in lacking.items() if not is_record(name)}
        unignored = self._unignored_extensions()
        self._spares |= {name: tree / name for name in [*self._built_by_set_up(), *unignored]}
        needed = await self._needed() if self._spares else set()
        built = {name for name in needed if self._sources(name)}
        code = {name for name in needed - built if name.endswith(CODE)}
        for group in (code, needed - built - code):
            brought = group & needed
            self._bring({name: self._spares[name] for name in brought}, additions)
            needed -= brought
            if brought and needed:  # The commands may now get further, and make the others.
                needed -= (await self._try(self._commands)).made
        if needed:
            additions.build = await self._find_build(sorted(needed))
        elif not self._task.choice.build:
            additions.build = compiling_step(self._task.scoring_command)
        extensions = sorted(filter(is_extension, self._made))
        additions.rebuilt = [name for name in extensions if os.path.dirname(name) in self._folders]
        if additions.secrets:
            self._tell(left_out_notice(additions.secrets))
        additions.save(self._snapshot)

    def guard_extensions(self) -> None:
        """Have the user's own `setup.py` build fail if it makes no extension where it made one.

        Call it once the snapshot is built.
        """
        build = self._task.choice.build or ""
        additions = Additions.of(self._snapshot)
        new = self._provided_extensions() - self._extensions_before - set(additions.brought)
        if "setup.py" in build and (extensions := sorted({*new, *additions.rebuilt})):
            additions.build = remaking(extensions, build)
            additions.save(self._snapshot)

    def _provided_extensions(self) -> set[str]:
        provided = self._snapshot.git.records("ls-files", "-z", "--others", "--directory")
        return set(filter(is_extension, provided))

    @property
    def _commands(self) -> list[str]:
        choice = self._task.choice
        return [*filter(None, [choice.build, choice.all_checks, self._task.scoring_command])]

    def _sources(self, name: str) -> list[str]:
        return sources_of(name, self._spares[name], self._editable)

    def _own_sources(self, name: str, file: Path) -> list[str]:
        """The editable sources that are named as the built file is."""
        return namesakes(name, sources_of(name, file, self._editable))

    def _unignored_extensions(self) -> list[str]:
        """Copies have these, but they go stale just the same."""
        names = filter(is_extension, self._editable)
        return [name for name in names if self._own_sources(name, self._snapshot.tree / name)]

    def _refuse_read_only_builds(self) -> None:
        for file in map(Path, self._task.manifest.read_only):
            if not (file.is_relative_to(self._task.folder) and is_compiled(file)):
                continue
            name = str(file.relative_to(self._task.folder))
            if sources := self._own_sources(name, file):
                raise UserError(
                    f"--read-only {name} would stay as it is when agents change {listed(sources)}.",
                    "Leave that flag out, so that it is built for each patch. Or name its sources "
                    "with --protect.",
                )

    def _built_by_set_up(self) -> list[str]:
        """A set-up runs once, so what it built would be as stale as an ignored file.

        It also builds other projects' code, which lies apart and has other names.
        """
        tree = self._snapshot.tree
        found = []
        for name in _provided_files(self._snapshot):
            sources = sources_of(name, tree / name, self._editable)
            place = os.path.dirname(name)
            is_near = place in self._folders
            if not is_compiled(tree / name):
                is_near = is_near or os.path.dirname(place) in self._folders
            if sources and (is_near or namesakes(name, sources)):
                found.append(name)
        return found

    async def _needed(self) -> set[str]:
        self._tell("Trying the commands, to see which ignored files they need.")
        full = await self._try(self._commands, self._spares)
        if not (full.failure or full.read):
            return set()
        bare = await self._try(self._commands)
        if full.failure and bare.made:  # An old build's files may have been in the way.
            full = await self._try(self._commands, self._spares.keys() - bare.made)
        self.is_in_doubt = bool(full.failure and bare.failure)
        if full.failure and not bare.failure:
            return {name for name in full.read - bare.made if is_compiled(self._spares[name])}
        return full.read - bare.made

    async def _try(self, commands: Sequence[str], given: Collection[str] = ()) -> _Trial:
        """Run commands in a new copy, which has just those of the spare files."""
        trial = _Trial()
        with scratch() as copy:
            await self._snapshot.fill(copy, self._sandbox)
            for name, file in self._spares.items():
                if name in given:
                    _copy_file(file, copy / name)
                elif file == self._snapshot.tree / name:
                    (copy / name).unlink()
            with watching(copy) as opened:  # On macOS, starting this changes the times.
                before = {name: _changed_at(copy / name) for name in self._spares}
                for command in commands:
                    shell = ["bash", "-c", command]
                    result = await self._sandbox.run(shell, copy, self._task.manifest.limits)
                    if not result.ok:
                        trial.failure = f"It {result.ending}.\n{result.output}"
                        break
            after = {name: _changed_at(copy / name) for name in self._spares}
        trial.made = {name for name in after if after[name] not in (None, before[name])}
        self._made |= trial.made
        trial.read = opened.files.intersection(given)
        if not opened.is_complete:  # Then all code is taken to be read, but no data.
            trial.read |= {name for name in given if name.endswith(CODE) or is_extension(name)}
        trial.read -= trial.made
        return trial

    def _bring(self, files: Mapping[str, Path], additions: Additions) -> None:
        for name, file in sorted(files.items()):
            self._spares.pop(name, None)
            if has_secret_content(file.parent, file.name):
                additions.secrets.append(name)
            else:
                _copy_file(file, self._snapshot.tree / name)
                additions.brought.append(name)

    async def _find_build(self, files: list[str]) -> str:
        """The first of the usual builds that makes all those files. Without one, it refuses."""
        failure = ""
        if not self._task.choice.build:
            for build in builds_for(self._snapshot.tree, files, self._get_tools):
                self._tell(f"Trying to build {listed(files)}.")
                trial = await self._try([build])
                if not trial.failure and trial.made.issuperset(files):
                    return build
                if trial.failure:
                    output = cut_middle(without_colours(trial.failure).strip(), 1500)
                    failure = f"\nteamrace tried: {build}\n{output}\n"
        raise self._refusal(files, failure)

    def _get_tools(self) -> bool:
        self._tell("Installing what the project's build requires, apart from your environment.")
        python = commands_python(self._sandbox.grants)
        return install_tools(self._snapshot.tree, python, tools_folder(self._snapshot))

    def _refusal(self, files: list[str], failure: str) -> UserError:
        sources = self._sources(files[0])
        own = namesakes(files[0], sources)
        likeliest = (own or sources)[:_SOURCES_SHOWN]
        fix = "Give the command that builds it with --build."
        if self._task.choice.build:
            fix = "Your --build does not make it. Add the command that does, with another --build."
        fix += " If agents should leave its sources alone, name those with --protect."
        if not own and self._spares[files[0]] == self._task.folder / files[0]:
            fix += f" If it is not built here, --read-only {shlex.quote(files[0])} gives it as is."
        return UserError(
            f"The commands use {listed(files)}. That seems to be built "
            f"from files that agents can change, such as {listed(likeliest)}. Nothing builds it "
            f"again, so a patch would be scored on the old one.{failure}",
            fix,
        )


def editable_files(snapshot: Snapshot) -> list[str]:
    protected = set(snapshot.protected)
    return [name for name in snapshot.git.records("ls-files", "-z") if name not in protected]


def tools_folder(snapshot: Snapshot) -> Path:
    return snapshot.folder / "shared" / ".build-tools"


def _provided_files(snapshot: Snapshot) -> list[str]:
    entries = snapshot.git.records("ls-files", "-z", "--others", "--directory")
    return [name for entry in entries for name in files_under(snapshot.tree, entry.rstrip("/"))]


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target)


def _changed_at(file: Path) -> int | None:
    with contextlib.suppress(OSError):
        return file.lstat().st_ctime_ns
    return None
