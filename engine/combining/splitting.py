"""Split a patch into changes that can stand alone.

Edits that lie close together in one function are one *piece*. A change is a piece with all the
pieces that it needs, so two changes may share one, such as an import that both use.
"""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from teamrace.engine.combining import code_names
from teamrace.engine.combining.edits import Edit, Edits, File, Lines, edits_between

_NEAR = 6
"""Edits with no more lines than this between them are one hunk to git."""


@dataclass(frozen=True)
class Change:
    source: int
    """Which patch it is from. The winner's is 0."""
    edits: Edits
    file: str
    """Where its main part is. `places` are the functions there."""
    places: tuple[str, ...] = ()
    is_idle: bool = False
    """Whether it is all in files that the commands have no use for."""

    def clashes_with(self, other: "Change") -> bool:
        return any(ours.clashes_with(theirs) for ours in self.edits for theirs in other.edits)


def union_of(changes: Iterable[Change]) -> Edits:
    return frozenset(edit for change in changes for edit in change.edits)


@dataclass(eq=False)
class _Piece:
    edits: list[Edit]
    place: bytes | None
    known: set[bytes]
    """The words of its file before the patch."""
    owner: int | None = None
    """The line that opens the definition in which it lies."""

    @property
    def file(self) -> str:
        return self.edits[0].file

    @functools.cached_property
    def added(self) -> list[bytes]:
        return [line for edit in self.edits for line in edit.added]

    @functools.cached_property
    def removed(self) -> list[bytes]:
        return [line for edit in self.edits for line in edit.removed]

    @functools.cached_property
    def provides(self) -> set[bytes]:
        return code_names.defined_names(self.added) - code_names.defined_names(self.removed)

    @functools.cached_property
    def withdraws(self) -> set[bytes]:
        return code_names.defined_names(self.removed) - code_names.defined_names(self.added)

    @functools.cached_property
    def uses(self) -> set[bytes]:
        """An import that is taken out of a function may have moved to the top of the file."""
        own = code_names.defined_names(self.added)
        return (code_names.words_in(self.added) - own) | self.withdraws

    @property
    def is_new_file(self) -> bool:
        return self.edits[0].is_whole and not self.removed

    @property
    def only_supports(self) -> bool:
        """Whether it can gain nothing unless other code uses it."""
        return all(code_names.is_import(line) or not line.strip() for line in self.removed)


def split(
    source: int,
    before: Mapping[str, File | None],
    after: Mapping[str, File | None],
    idle: Collection[str] = (),
) -> list[Change]:
    """The changes from `before` to `after`, in the order of their files. Together they are all."""
    pieces = [piece for name in sorted(after) for piece in _pieces(name, before[name], after[name])]
    needs = {piece: _needed_by(piece, pieces) for piece in pieces}
    wholes = {piece: _with_all_it_needs(piece, needs) for piece in pieces}
    changes = {}
    for piece, whole in wholes.items():
        if piece.only_supports and any(whole < other for other in wholes.values()):
            continue
        equals = [each for each in pieces if wholes[each] == whole]
        main = [each for each in equals if each.place] or equals
        places = (each.place.decode() for each in main if each.place and each.file == main[0].file)
        changes[whole] = Change(
            source,
            frozenset(edit for each in whole for edit in each.edits),
            main[0].file,
            tuple(dict.fromkeys(places)),
            is_idle=all(each.file in idle for each in whole),
        )
    return list(changes.values())


def _pieces(name: str, before: File | None, after: File | None) -> list[_Piece]:
    lines = before.lines if before else ()
    known = code_names.words_in(lines)
    pieces: list[_Piece] = []
    for edit in edits_between(name, before, after):
        owner, place = _surroundings(edit, lines)
        last = pieces[-1] if pieces else None
        if (
            last
            and owner is not None
            and owner == last.owner
            and _continues(last.edits, edit, known)
        ):
            last.edits.append(edit)
        else:
            pieces.append(_Piece([edit], place, known, owner))
    return pieces


def _surroundings(edit: Edit, lines: Lines) -> tuple[int | None, bytes | None]:
    """The line that opens the definition which it alters, and that definition's name."""
    written = [line for line in edit.removed or edit.added if line.strip()]
    if edit.is_whole or (
        written and all(map(code_names.is_import, written)) and _is_outer(written)
    ):
        return None, None
    if written and written[-1].lstrip().startswith(b"@"):  # A decorator is of what follows it.
        candidates = range(edit.start, len(lines))
    elif written and not edit.removed and _is_outer(written):
        return None, next(filter(None, map(code_names.opened_name, written)), None)
    else:
        candidates = range(edit.start if edit.removed else edit.start - 1, -1, -1)
    for at in candidates:
        if name := code_names.opened_name(lines[at]):
            return at, _class_around(lines, at) + name
    return -1, None


def _class_around(lines: Lines, at: int) -> bytes:
    """A method's name is given as `Class.method`."""
    outer = next((line for line in lines[at::-1] if line[:1].isalpha()), b"")
    if lines[at][:1].isspace() and b"class" in outer.split()[:3]:
        return name + b"." if (name := code_names.opened_name(outer)) else b""
    return b""


def _is_outer(lines: list[bytes]) -> bool:
    return not lines[0][:1].isspace() or lines[0].startswith(b'\t"')


def _continues(earlier: list[Edit], edit: Edit, known: set[bytes]) -> bool:
    """Within one function, edits that are far apart belong together if they share a new name."""
    new = code_names.words_in(line for each in earlier for line in each.added) - known
    return edit.start - earlier[-1].end <= _NEAR or bool(new & code_names.words_in(edit.added))


def _needed_by(piece: _Piece, pieces: list[_Piece]) -> set[_Piece]:
    beside = [each for each in pieces if each.file == piece.file]
    provided = {name for each in beside for name in each.provides}
    needed = set()
    for other in pieces:
        if other.file == piece.file:
            # What is no longer used goes with its last use. In Go it has to.
            orphans = other.withdraws & code_names.words_in(piece.removed)
            orphans |= piece.withdraws & code_names.words_in(other.removed)
            is_needed = bool(piece.uses & other.provides or orphans - provided)
        elif other.is_new_file:
            is_needed = code_names.mentions_file(piece.added, other.file)
        else:
            offered = other.provides - code_names.imported_names(other.added)
            wanted = code_names.words_in(piece.added) - piece.known - provided
            is_needed = bool(offered & wanted)
        if is_needed or _is_move(piece.edits[0], other.edits[0]):
            needed.add(other)
    return needed


def _is_move(first: Edit, second: Edit) -> bool:
    """A deleted file must not go without the new one of its kind that may have taken its place."""
    gone, new = (second, first) if first.mode else (first, second)
    is_same_kind = PurePosixPath(gone.file).suffix == PurePosixPath(new.file).suffix
    return not gone.mode and bool(new.mode) and new.is_whole and not new.removed and is_same_kind


def _with_all_it_needs(piece: _Piece, needs: Mapping[_Piece, set[_Piece]]) -> frozenset[_Piece]:
    found = {piece}
    pending = [piece]
    while pending:
        more = needs[pending.pop()] - found
        found |= more
        pending += more
    return frozenset(found)
