"""Prove that a repository's score comes from the agent's copy, and from no installed one.

The commands are run in a copy whose source files are all ruined. If the score does not notice,
no patch could ever change it.
"""

import os
import shutil
from pathlib import Path

from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.built_files import CODE
from teamrace.tasks.preparing.completing import editable_files
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.user_tools import programs_in
from teamrace.verifiers.checks import Check, not_possible, passed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.opened_files import watching
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult

_RUIN = ") teamrace ruined this copy, to see that it is the one that runs (\n"
_SETTINGS = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml", "go.mod", ".gitignore")
"""Tools read these wherever the code comes from, so reading one proves nothing."""
_PLAIN = "echo printf sleep true false cat tac cd ls du stat find wc git touch test exit set"
"""Commands that are made of these alone run no code, so they cannot run the wrong code."""


async def prove_right_code(
    task: Repository, snapshot: Snapshot, sandbox: Sandbox, baseline: Baseline
) -> Check:
    """Raises a UserError if the score does not depend on the copy."""
    editable = [
        name for name in editable_files(snapshot) if not (snapshot.tree / name).is_symlink()
    ]
    sources = [name for name in editable if name.endswith(CODE)]
    command = task.scoring_command
    programs = programs_in([command])
    if all(name.endswith(".sh") for name in sources):  # Scripts alone are often mere chores.
        sources = [name for name in sources if Path(name).stem in command]
    runs_code = not (programs and programs.issubset(_PLAIN.split()))
    if not (sources and runs_code):
        return not_possible("right_code", "the score runs no source file that teamrace knows")
    proven = passed("right_code")
    with scratch() as copy:

        async def run(line: str) -> CommandResult:
            return await sandbox.run(["bash", "-c", line], copy, task.manifest.limits)

        await snapshot.fill(copy, sandbox)
        for name in sources:
            _ruin(copy / name)
        if task.build and not (await run(task.build)).ok:
            return proven
        check_noticed = bool(task.choice.check) and not (await run(str(task.choice.check))).ok
        with watching(copy) as opened:
            result = await run(command)
    if not result.ok:
        return proven
    if any(os.path.basename(name) not in _SETTINGS for name in opened.files.intersection(editable)):
        return proven
    if check_noticed and opened.files.difference(editable, snapshot.protected):
        return proven  # The check is also the build, and the score runs what it makes.
    if baseline.reading and not baseline.noise and not _prints(result, baseline.reading.line):
        return proven
    if not opened.is_complete:
        return not_possible("right_code", "this machine could not report which files were read")
    raise _refusal(command, programs, sandbox)


def _ruin(file: Path) -> None:
    file.chmod(file.stat().st_mode | 0o200)
    file.write_text(_RUIN)


def _prints(result: CommandResult, line: str) -> bool:
    return "".join(line.rstrip("…").split()) in "".join(result.output.split())


def _refusal(command: str, programs: set[str], sandbox: Sandbox) -> UserError:
    grants = sandbox.grants
    folders = [*grants.programs, grants.python.folder / "bin", *grants.later_programs]
    path = os.pathsep.join(map(str, folders))
    found = (shutil.which(name, path=path) for name in sorted(programs - set(_PLAIN.split())))
    places = ", ".join(filter(None, found))
    started = f" It starts {places}." if places else ""
    return UserError(
        f"The scoring command does not run the repository's code. With every source file ruined, "
        f"`{command}` still works, and reads nothing that agents may change.{started}",
        "If it runs an installed copy, give the command that builds the repository with --build, "
        "and run the result by a relative path. If the code that it runs is protected, name that "
        "with --edit.",
    )
