"""Refuse to put a winner among files that lack one that it was scored with, and uses."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.name_lists import listed

_STAND_FOR_THEIR_FOLDER = ("__init__", "index", "mod")


def require_needed(lost: Iterable[str], touched: Collection[str], patch: bytes, fix: str) -> None:
    """`lost` are files that the race began with, and that are now gone or changed back."""
    added = os.fsdecode(b"\n".join(re.findall(rb"^\+(?!\+\+ ).*", patch, re.MULTILINE)))
    suffixes = {PurePosixPath(name).suffix for name in touched}
    needed = [name for name in lost if name in touched or _is_named(name, added, suffixes)]
    if needed:
        raise UserError(
            f"The winner needs {listed(needed)} as the race had it, and that is gone.", fix
        )


def _is_named(name: str, code: str, suffixes: Collection[str]) -> bool:
    """A module in the code's own language is named without its suffix."""
    path = PurePosixPath(name)
    word = path.name
    if path.suffix in suffixes:
        is_package = path.stem in _STAND_FOR_THEIR_FOLDER and path.parent.name
        word = path.parent.name if is_package else path.stem
    return word in code and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", code))
