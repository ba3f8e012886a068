"""The runs on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.verifiers.common.errors import UserError

_OF_A_PARENT = {"run", "team", "submission"}


@dataclass(frozen=True)
class Entry:
    folder: RunFolder
    state: RunState | None
    fault: str = ""
    """Why there is no state."""
    stamp: int | None = None

    def matches(self, words: str) -> bool:
        """Whether each word is in its name, status, task or model, in any letter case."""
        state = self.state
        model = state.model.name if state and state.model else ""
        facts = [state.phase, state.task.name, model] if state else ["unreadable"]
        text = " ".join([self.folder.path.name, *facts]).casefold()
        return all(word in text for word in words.casefold().split())

    def as_json(self) -> dict[str, Any]:
        state = self.state
        return {
            "run": str(self.folder.path),
            "name": self.folder.handle,
            "status": state.phase if state else "unreadable",
            "reason": state.reason if state else self.fault,
            "task": state and state.task.name,
            "best": state.best_score if state and not state.config.drafting else None,
            "started": state and state.began,
            "seconds": state and state.raced,
            "from": state and state.parent and state.parent.model_dump(include=_OF_A_PARENT),
        }


def list_runs(known: Sequence[Entry] = ()) -> list[Entry]:
    """The latest first. Of `known`, those that have not changed are not read again."""
    kept = {(entry.folder, entry.stamp): entry for entry in known if entry.stamp}
    entries = []
    for folder in RunFolder.all():
        try:
            stamp = None if folder.engine_alive() else folder.log_stamp()
            entries.append(
                kept.get((folder, stamp or 0)) or Entry(folder, folder.state(), stamp=stamp)
            )
        except (UserError, OSError) as error:  # It must not hide the others.
            entries.append(Entry(folder, None, str(error)))
    return sorted(entries, key=lambda entry: -entry.state.began if entry.state else 0)


def latest_run() -> RunFolder:
    if not (entries := list_runs()):
        raise UserError("There are no runs yet.", "`teamrace run labs --model tiny` starts one.")
    return entries[0].folder
