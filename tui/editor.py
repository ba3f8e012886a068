"""Open a task's files in the user's own editor."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from teamrace.verifiers.common.errors import UserError

_MAIN_FILES = ("task.md", "score.py", "task.toml", "schema.json")
_USUAL_EDITORS = ("editor", "nano", "vi")
_MOST_FILES = 8


def edit_folder(folder: Path) -> None:
    """Return when the editor does. No shell sees the names, which a model may have chosen."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = editor or next(filter(shutil.which, _USUAL_EDITORS), None)
    if not editor:
        raise UserError("No editor was found.", f"Set $EDITOR, or open {folder} yourself.")
    files = [folder / name for name in _MAIN_FILES if (folder / name).is_file()]
    files = files or sorted(path for path in folder.glob("[!.]*") if path.is_file())[:_MOST_FILES]
    try:
        subprocess.run([*shlex.split(editor), *(file.absolute() for file in files)], check=False)
    except (OSError, ValueError) as error:
        raise UserError(f"The editor {editor} cannot start: {error}.", "Check $EDITOR.") from None
