"""The smallest parts of a patch: runs of lines that replace others in the untouched files.

An edit is known by what it does and not by who made it, so one that two teams made is one edit.
"""

import difflib
import io
from collections.abc import Iterable
from dataclasses import dataclass

from teamrace.engine.combining.code_names import assigned_name, is_import

_MOST_LINES = 20_000
"""A longer file is changed as a whole, since comparing it line by line would take too long."""
_LINK = "120000"

Lines = tuple[bytes, ...]


@dataclass(frozen=True)
class File:
    mode: str
    """As git writes it."""
    content: bytes

    @property
    def lines(self) -> Lines:
        return tuple(io.BytesIO(self.content))

    @property
    def is_text(self) -> bool:
        return self.mode != _LINK and b"\0" not in self.content


@dataclass(frozen=True, order=True)
class Edit:
    file: str
    start: int
    """The index of the first line that it removes, or of the line before which it adds."""
    removed: Lines
    added: Lines
    mode: str
    """The file's mode afterwards. It is empty if the file is deleted."""
    is_whole: bool = False
    """Whether it makes, deletes or replaces the whole file."""

    @property
    def end(self) -> int:
        return self.start + len(self.removed)

    def clashes_with(self, other: "Edit") -> bool:
        if self.file != other.file or self == other:
            return False
        if self.is_whole or other.is_whole:
            return True
        return self.start < other.end and other.start < self.end


Edits = frozenset[Edit]


def edits_between(name: str, before: File | None, after: File | None) -> list[Edit]:
    """The edits that turn one form of a file into another. None stands for no file."""
    if before == after:
        return []
    old = before.lines if before else ()
    new = after.lines if after else ()
    is_alike = before and after and before.mode == after.mode and before.is_text and after.is_text
    mode = after.mode if after else ""
    if not is_alike or max(len(old), len(new)) > _MOST_LINES:
        return [Edit(name, 0, old, new, mode, is_whole=True)]
    edits = []
    for kind, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            edits += _by_setting(Edit(name, start, old[start:end], new[first:last], mode))
    return edits


def edited(before: File | None, edits: Iterable[Edit]) -> File | None:
    """One file after some of its edits, of which no two may clash."""
    old = before.lines if before else ()
    new: list[bytes] = []
    position = 0
    mode = before.mode if before else ""
    imported: set[tuple[int, bytes]] = set()
    for edit in sorted(edits):
        new += old[position : edit.start]
        # Two teams often add the same import at the same place, each among others of its own.
        new += [line for line in edit.added if (edit.start, line) not in imported]
        imported |= {(edit.start, line) for line in edit.added if is_import(line)}
        position = edit.end
        mode = edit.mode
    return File(mode, b"".join([*new, *old[position:]])) if mode else None


def _by_setting(edit: Edit) -> list[Edit]:
    """Neighbouring lines that each give a constant a new value are separate edits."""
    names = [assigned_name(line) for line in edit.removed]
    if not all(names) or names != [assigned_name(line) for line in edit.added]:
        return [edit]
    pairs = enumerate(zip(edit.removed, edit.added, strict=True), start=edit.start)
    return [
        Edit(edit.file, at, (old,), (new,), edit.mode) for at, (old, new) in pairs if old != new
    ]
