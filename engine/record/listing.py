"""The runs on this machine."""

from dataclasses import dataclass
from typing import Any

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.verifiers.errors import UserError


@dataclass(frozen=True)
class Entry:
    folder: RunFolder
    state: RunState | None
    fault: str = ""
    """Why there is no state."""

    def as_json(self) -> dict[str, Any]:
        state = self.state
        return {
            "run": str(self.folder.path),
            "name": self.folder.handle,
            "status": state.phase if state else "unreadable",
            "reason": state.reason if state else self.fault,
            "task": state and state.task.name,
            "best": state and state.best_score,
            "started": state and state.began,
            "seconds": state and state.raced,
        }


def list_runs() -> list[Entry]:
    """The latest first. One that cannot be read does not hide the others."""
    entries = []
    for folder in RunFolder.all():
        try:
            entries.append(Entry(folder, folder.state()))
        except (UserError, OSError) as error:
            entries.append(Entry(folder, None, str(error)))
    return sorted(entries, key=lambda entry: -entry.state.time if entry.state else 0)
