"""An agent's files at the moment of a submission: their list, and their contents beside it.

They lie in the team's folder. Those of a head start lie in the run's, as those of submission 0.
"""

from pathlib import Path

from pydantic import ValidationError

from teamrace.engine.event_base import team_folder
from teamrace.engine.frozen import Frozen
from teamrace.engine.record.events import PostedFile
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.files import FileToolError, Folder

FOLDER = "folders"

Contents = list[tuple[PostedFile, bytes]]


class KeptFiles(Frozen):
    files: list[PostedFile]
    left_out: list[str]
    """The first few names of those that were too large or too many."""


def list_name(submission: int) -> str:
    """Relative to the team's folder."""
    return f"{FOLDER}/{submission}.json"


def read_kept(run: Path, team: int | None, submission: int) -> Contents:
    """There are none if the answer is itself a folder or a patch, or the run is an older one."""
    home = run / team_folder(team) if team else run
    listed = home / list_name(submission)
    if not listed.exists():
        return []
    try:
        files = KeptFiles.model_validate_json(listed.read_bytes()).files
        return [(file, Folder(home).read(file.file, file.bytes)) for file in files]
    except (FileToolError, ValidationError) as error:
        raise UserError(
            f"The files that {listed} names are damaged. {error}",
            "Restore them, or remove that list to start from the answer alone.",
        ) from None


def keep_with_head_start(run: Path, contents: Contents) -> None:
    (run / list_name(0)).unlink(missing_ok=True)  # A start that was killed may have left one.
    if not contents:
        return
    for file, data in contents:
        Folder(run).write(file.file, data)
    kept = KeptFiles(files=[file for file, _ in contents], left_out=[])
    Folder(run).write(list_name(0), kept.model_dump_json().encode())
