"""The first message of a transcript. After a hand-over, it has a record built from the log."""

from teamrace.engine import prompts
from teamrace.engine.agents.dialogue import Dialogue
from teamrace.engine.teams.member import Workspace

_LENGTHS = (12, 6, 3, 1)
"""How many of each kind of thing the record lists. The first that fits is used."""


async def greeting(dialogue: Dialogue, note: str, record_bytes: int, *, has_files: bool) -> str:
    workspace, continuing = dialogue.workspace, dialogue.budget.spent.turns > 0
    return prompts.render(
        "start",
        speaker=workspace.speaker,
        continuing=continuing,
        task=workspace.task,
        is_built_in=dialogue.budget.spec.is_built_in,
        note=note,
        best=workspace.best_score,
        best_file=has_files and await dialogue.toolbox.restore_best(),
        record=has_files and continuing and await _record(workspace, record_bytes),
        folder=has_files and workspace.describe_folder(),
        budget=has_files and await dialogue.status.budget(),
    )


async def _record(workspace: Workspace, max_bytes: int) -> str:
    record = await workspace.store.agent_record(workspace.agent)
    best = workspace.submissions.best_of(workspace.agent, record.attempts)
    values = {"record": record, "attempts": record.attempts, "best": best}
    texts = (prompts.render("record", most=most, **values) for most in _LENGTHS)
    return next((text for text in texts if len(text.encode()) <= max_bytes), "")
