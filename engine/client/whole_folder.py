"""Write a folder that appears whole or not at all, even if this process is killed."""

import contextlib
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import removal_command

_AFTER_STDIN_CLOSES = ("/bin/sh", "-c", 'read -r _; exec "$@"', "sh")


def require_unused(target: Path) -> None:
    if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
        raise UserError(f"{target} is not an empty folder.", "Name a new or empty one.")


@contextlib.contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield a draft to fill. It then takes the place of `target`, which is new or empty."""
    require_unused(target)
    target = target.resolve()
    # A mount point cannot be replaced, and a shell would be left in a folder that is gone.
    must_stay = target.exists() and (os.path.ismount(target) or target.samefile("."))
    draft = (target if must_stay else target.parent) / f".teamrace-draft-{secrets.token_hex(8)}"
    cleaning = [*_AFTER_STDIN_CLOSES, *removal_command(draft)]
    with subprocess.Popen(cleaning, stdin=subprocess.PIPE, start_new_session=True) as cleaner:
        draft.mkdir(parents=True)
        yield draft
        if must_stay:
            # The move outlives this process, and the cleaner waits for it.
            move = ["mv", "-n", "--", *map(str, draft.iterdir()), str(target)]
            subprocess.run(move, stdout=cleaner.stdin, start_new_session=True, check=True)
        else:
            if target.exists():
                shutil.copymode(target, draft)
            draft.rename(target)  # It fails if the target has been given a file meanwhile.
