"""Find the files of a patch that its score and its checks have no use for, such as notes."""

from pathlib import PurePosixPath

from teamrace.engine.combining.code_names import mentions_file
from teamrace.engine.combining.edits import File, edits_between
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.opened_files import watching
from teamrace.verifiers.sandbox.runner import Sandbox

Files = dict[str, File | None]


async def idle_files(
    ready: ReadyRepository, sandbox: Sandbox, patch: bytes, before: Files, after: Files
) -> set[str]:
    """The files that no command opens, and the new ones that only a check does, as linters do.

    A file that one of the others names is not idle, and nor is one that may have been moved. This
    is a guess, so the patch has to be measured without them.
    """
    gone = {PurePosixPath(name).suffix for name, file in after.items() if not file}
    found = {
        name
        for name, file in after.items()
        if file and file.is_text and (before[name] or PurePosixPath(name).suffix not in gone)
    }
    if len(after) < 2 or not found:
        return set()
    task = ready.task
    checks = [*filter(None, [task.choice.check]), *task.choice.same]
    commands = [*filter(None, [task.build]), *checks, task.scoring_command]
    with scratch() as place:
        (copy := place / "copy").mkdir()
        await ready.fill(copy, sandbox)
        await ready.snapshot.apply(patch, copy, sandbox)
        for command in commands:
            with watching(copy) as opened:
                shell = ["bash", "-c", command]
                result = await sandbox.run(shell, copy, ready.task.manifest.limits, apart=True)
            if not (result.ok and opened.is_complete):
                return set()
            is_check = command not in (task.build, task.scoring_command)
            found -= {name for name in opened.files if before.get(name) or not is_check}
    added = {
        name: [line for edit in edits_between(name, before[name], file) for line in edit.added]
        for name, file in after.items()
    }
    while named := {
        name for name in found if any(mentions_file(added[n], name) for n in after.keys() - found)
    }:
        found -= named
    return found if found != after.keys() else set()
