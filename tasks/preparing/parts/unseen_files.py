"""Find the files of the unseen benchmark, and put them back for its own runs."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from teamrace.tasks.definition.parts import Parts
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.built_files import sources_of
from teamrace.tasks.preparing.ignored_files import files_under
from teamrace.tasks.preparing.parts.conventions import is_project_file
from teamrace.tasks.preparing.parts.division import Use, divide
from teamrace.tasks.preparing.parts.mentions import Sources
from teamrace.tasks.preparing.parts.named_files import words_of
from teamrace.tasks.preparing.secret_files import holds_secret
from teamrace.tasks.preparing.usual_builds import compiling_step
from teamrace.tasks.preparing.wishes import refuse_credentials
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.runner import Sandbox

_LIST_THEIR_PROGRAMS = ("Cargo.toml", "CMakeLists.txt", "meson.build")
_GO_TEST = re.compile(r"^func (?:Test(?!Main\b)|Example|Fuzz)", re.MULTILINE)
_FROM_ABOVE = re.compile(r"""(?<![^\s='"<])(?:\.\.|~)/[^\s'";&|)]*""")


def command_in_a_copy(task: Repository) -> str:
    """The unseen command with paths that hold in a copy, which has another parent and home."""

    def absolute(found: re.Match[str]) -> str:
        path = os.path.normpath(task.folder / os.path.expanduser(found[0]))
        return shlex.quote(path) if os.path.exists(path) else found[0]

    command = str(task.choice.unseen).replace(f"{task.folder}/", "./")
    return _FROM_ABOVE.sub(absolute, command)


def files_outside(task: Repository, sandbox: Sandbox) -> list[Path]:
    """The paths outside the repository that it needs, and that agents cannot read anyway."""
    paths = map(Path, filter(os.path.isabs, words_of(command_in_a_copy(task))))
    named = [
        path
        for path in paths
        if (os.path.isfile(path) or os.path.isdir(path))
        and not (task.folder.is_relative_to(path) or path.is_relative_to(task.folder))
        and not (sandbox.confined and sandbox.can_read(path))
    ]
    found = [path for path in _with_neighbours(named) if not task.folder.is_relative_to(path)]
    refuse_credentials(task, found)
    return found


def ignored_files(task: Repository, snapshot: Snapshot) -> list[str]:
    """The files that it needs of the user's checkout, and that git ignores.

    Those that are built are left out, since they would not have a patch's changes.
    """
    words = (os.path.normpath(word) for word in words_of(command_in_a_copy(task)))
    named = [task.folder / word for word in words if not word.startswith(("/", "."))]
    found = []
    for path in _with_neighbours(filter(os.path.isfile, named)):
        if not os.path.lexists(snapshot.tree / path.relative_to(task.folder)):
            found += files_under(task.folder, str(path.relative_to(task.folder)))
    editable = snapshot.git.records("ls-files", "-z")
    return [
        name
        for name in found
        if not (sources_of(name, task.folder / name, editable) or holds_secret(task.folder, name))
    ]


def own_files(
    sources: Sources, unseen: Use, check: Use, others: Collection[Use], protected: Collection[str]
) -> set[str]:
    """The repository's files that only it uses. Code that it merely runs is still the subject.

    A check may collect, compile or lint every file. It needs one of these only if its code says so.
    """
    named = unseen.command.named - {name for use in [check, *others] for name in use.command.named}
    used = {name for use in others for name in use.opened}
    scripts = (named & sources.code | _go_benchmarks(sources, unseen.opened)) - used
    scripts -= sources.reached((check.opened | used) - scripts, scripts)
    measure = divide(sources, check, unseen, {*protected, *scripts}, {}).measure
    inputs = (measure & unseen.opened | named) - used
    spoken_of = sources.reached(scripts, inputs)
    spoken_of -= sources.reached((check.opened | used) - scripts - spoken_of, spoken_of)
    own = spoken_of | (inputs - check.opened)
    builds = [name for name in sources.files if os.path.basename(name) in _LIST_THEIR_PROGRAMS]
    declared = sources.mentions(builds).words  # Those builds refuse to start if one is missing.
    return {
        name
        for name in own | scripts
        if not is_project_file(name)
        and (name not in sources.code or declared.isdisjoint({Path(name).name, Path(name).stem}))
    }


def _go_benchmarks(sources: Sources, opened: Collection[str]) -> set[str]:
    """The `_test.go` files of packages that have no tests. `go test ./...` only compiles those."""
    files = [name for name in sources.code if name.endswith("_test.go") and name in opened]
    tested = {os.path.dirname(name) for name in files if _GO_TEST.search(sources.text(name))}
    return {name for name in files if os.path.dirname(name) not in tested}


def originals(task: Repository, parts: Parts, whole: Snapshot) -> dict[str, Path]:
    """Where each unseen file of the repository is now. `whole` is the snapshot that has all."""
    return {
        name: whole.tree / name if os.path.lexists(whole.tree / name) else task.folder / name
        for name in parts.unseen
        if not os.path.isabs(name)
    }


def as_a_task(task: Repository, aside: Path) -> Repository:
    """The task whose score is the unseen benchmark's. `aside` holds that benchmark's files.

    A patch comes here having passed the check. That runs again only where it may be the build.
    """
    command = command_in_a_copy(task)
    steps = [putting_back(aside), task.build or task.choice.check, compiling_step(command)]
    scoring = "score" if task.choice.score else "time_command"
    choice = task.choice.model_copy(
        update={scoring: command, "check": None, "same": [], "require": []}
    )
    build = " && ".join(f"(\n{step}\n)" for step in steps if step)
    return replace(task, choice=choice, found_build=build)


def keep_aside(files: Mapping[str, Path], folder: Path) -> None:
    """Copy the files, each by its name in the repository, to where agents cannot read them."""
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, folder / name, follow_symlinks=False)


def putting_back(folder: Path) -> str:
    """The command that adds the files of that folder to a copy. Without files it is not there."""
    return f"cp -RPf {shlex.quote(f'{folder}/.')} ." if folder.exists() else "true"


def _with_neighbours(paths: Iterable[Path]) -> list[Path]:
    """Add what lies beside a script and is named in it, such as its data or a module."""
    found = dict.fromkeys(paths)
    pending = list(found)
    while pending:
        path = pending.pop()
        beside = Sources(path.parent, [path.name])
        if not beside.code:
            continue
        mentions = beside.mentions([path.name])
        for other in sorted(path.parent.iterdir()):
            if other.name in mentions and other not in found and not other.name.startswith("."):
                found[other] = None
                pending.append(other)
    return list(found)
