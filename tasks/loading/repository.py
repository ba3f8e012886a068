"""A git repository with a goal and a scoring command, as a task."""

from pathlib import Path

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.manifest import Manifest
from teamrace.tasks.definition.task import Repository
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import Git
from teamrace.verifiers.sandbox.limits import Limits

_LIMITS = Limits(seconds=600, memory_mb=4096, processes=256, disk_mb=4096, output_mb=16)


def read_repository(folder: Path, choice: TaskChoice) -> Repository:
    if not (folder / ".git").exists():
        top = next((parent for parent in folder.parents if (parent / ".git").exists()), None)
        raise UserError(
            f"{folder} is not the top of a git repository, which a goal and its commands need.",
            f"Name {top}, or run `git init` here." if top else "Run `git init` there.",
        )
    if not (choice.goal or "").strip():
        raise UserError("A repository needs a goal.", 'Give one, as in --goal "make it faster".')
    if choice.score and choice.time_command:
        raise UserError(
            "A repository needs one way to score it.",
            "Give a command that prints the score (--score), or one to time (--time-command).",
        )
    if choice.maximize and (choice.minimize or choice.time_command):
        other = "--minimize" if choice.minimize else "--time-command"
        raise UserError(f"--maximize contradicts {other}.", "Leave one out.")
    if choice.params:
        raise UserError("A repository has no parameters.", "Leave out --param.")
    manifest = Manifest(
        summary=str(choice.goal),
        goal="min" if choice.minimize or choice.time_command else "max",
        floor=0,  # Its baseline takes the place of this.
        answer="patch",
        limits=_LIMITS,
        timed=True if choice.time_command else None,
    )
    return Repository(folder, manifest, str(choice.goal), origin="git", choice=choice)


def working_files(folder: Path) -> list[str]:
    """Tracked files as they are now, and new ones that git does not ignore. Submodules' too."""
    options = ("-z", "--cached", "--others", "--exclude-standard")
    listed = Git.of_user(folder).records("ls-files", *options)
    files = []
    for name in sorted({name.rstrip("/") for name in listed}):
        path = folder / name
        if path.is_symlink() or path.is_file():
            files.append(name)
        elif (path / ".git").exists():
            files += [f"{name}/{inner}" for inner in working_files(path)]
    return files
