"""The first message of a transcript. After a hand-over, it has a record built from the log."""

import contextlib
import re

from teamrace.engine import prompts
from teamrace.engine.agents.dialogue import Dialogue
from teamrace.engine.teams.member import Workspace
from teamrace.verifiers.sandbox.files import FileToolError

_LENGTHS = (12, 6, 3, 1)
"""How many of each kind of thing the record lists. The first that fits is used."""
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")


async def greeting(dialogue: Dialogue, note: str, record_bytes: int, *, has_files: bool) -> str:
    workspace, continuing = dialogue.workspace, dialogue.budget.turns_in_round > 0
    return prompts.render(
        "start",
        speaker=workspace.speaker,
        continuing=continuing,
        task=workspace.task,
        is_built_in=dialogue.budget.spec.is_built_in,
        named_files=has_files and not continuing and _named_files(workspace, record_bytes),
        note=note,
        has_head_start=workspace.submissions.has_head_start,
        best=workspace.best_score,
        best_file=has_files and await dialogue.toolbox.restore_best(),
        record=has_files and continuing and await _record(workspace, record_bytes),
        folder=has_files and workspace.describe_folder(),
        budget=has_files and await dialogue.status.budget(),
    )


def _named_files(workspace: Workspace, max_bytes: int) -> dict[str, str]:
    """The small files that the task names, where the answer is the folder that holds them.

    Without them, a model that is asked to change a file tends to guess what it holds.
    """
    files: dict[str, str] = {}
    # A draft's brief already shows how each of its files begins.
    if workspace.task.manifest.file_name or workspace.task.IS_DRAFT:
        return files
    for name in dict.fromkeys(_FILE_NAME.findall(workspace.task.text)):
        with contextlib.suppress(FileToolError, UnicodeDecodeError):
            data = workspace.folder.read(name, max_bytes)
            files[name] = data.decode()
            max_bytes -= len(data)
    return files


async def _record(workspace: Workspace, max_bytes: int) -> str:
    record = await workspace.store.agent_record(workspace.agent)
    best = workspace.submissions.best_of(workspace.agent, record.attempts)
    values = {"record": record, "attempts": record.attempts, "best": best}
    texts = (prompts.render("record", most=most, **values) for most in _LENGTHS)
    return next((text for text in texts if len(text.encode()) <= max_bytes), "")
