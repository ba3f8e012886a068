"""Hand the terminal to the user's editor."""

from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from teamrace.tui.editor import edit_files
from teamrace.verifiers.common.errors import UserError


def edit_outside(app: App[Any], path: Path) -> None:
    """Return when the editor does. Raises a UserError if it cannot be opened."""
    fault = None
    try:
        with app.suspend():
            try:
                edit_files(path)
            except UserError as error:  # Textual takes the terminal back only if the block ends.
                fault = error
    except SuspendNotSupported:
        fault = UserError("This terminal cannot be handed over.", f"Open {path} yourself.")
    if fault:
        raise fault
