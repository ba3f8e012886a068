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


def edit_files(path: Path) -> None:
    """Open a file, or a folder's main files, and return when the editor does.

    No shell sees the names, which a model may have chosen.
    """
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = editor or next(filter(shutil.which, _USUAL_EDITORS), None)
    if not editor:
        raise UserError("No editor was found.", f"Set $EDITOR, or open {path} yourself.")
    files = [path] if path.is_file() else _main_files(path)
    try:
        subprocess.run([*shlex.split(editor), *(file.absolute() for file in files)], check=False)
    except (OSError, ValueError) as error:
        raise UserError(f"The editor {editor} cannot start: {error}.", "Check $EDITOR.") from None


def _main_files(folder: Path) -> list[Path]:
    files = [folder / name for name in _MAIN_FILES if (folder / name).is_file()]
    return files or sorted(path for path in folder.glob("[!.]*") if path.is_file())[:_MOST_FILES]
