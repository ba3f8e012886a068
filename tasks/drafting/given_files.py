"""Read the files that a user gives with a problem, and say how each was saved."""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from teamrace.tasks.preparing.secret_files import holds_secret
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.sandbox.limits import MIB

MAX_BYTES, MAX_FILES = 48 * MIB, 2000
_FIRST_LINES, _LINE_LENGTH = 6, 160
_BY_MARK = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # UTF-16's mark is the start of this one, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class GivenFiles:
    contents: dict[str, bytes]
    """By their names within `input/`."""
    secrets: list[str]
    """Those in a given folder that were left out."""


def read_given(paths: Sequence[str]) -> GivenFiles:
    given = GivenFiles({}, [])
    room = MAX_BYTES
    for path in map(Path, dict.fromkeys(paths)):
        if not any(file.stat().st_size for file in _files_at(path)):
            raise UserError(f"{path} holds no data.", "Save it again, or leave it out.")
        for file in _files_at(path):
            name = storable(file.relative_to(path.parent).as_posix()).lstrip(".")
            if name in given.contents:
                raise UserError(f"Two of the files are called {name}.", "Rename one.")
            room -= file.stat().st_size
            if room < 0 or len(given.contents) >= MAX_FILES:
                raise UserError(
                    f"A draft takes up to {MAX_BYTES // MIB} MB, in up to {MAX_FILES:,} files.",
                    "Draft on a sample, and put the whole data in the task's folder afterwards.",
                )
            real = file.resolve()
            if not holds_secret(Path(real.anchor), str(real.relative_to(real.anchor))):
                given.contents[name] = file.read_bytes()
            elif file == path:
                raise UserError(
                    f"{path} looks like a secret, and the model would read it.",
                    "Give a copy that has another name, and no keys or passwords.",
                )
            else:
                given.secrets.append(name)
    return given


def _files_at(path: Path) -> Iterator[Path]:
    """Within a folder, hidden files and links are passed over."""
    if path.is_file():
        yield path
        return
    if not path.is_dir():
        raise UserError(f"There is no file or folder {path}.", "Check the path.")
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if file.is_file() and not file.is_symlink():
                yield file


def describe_file(data: bytes) -> str:
    """How it is encoded, and its first lines. Any title row or odd separator shows in those."""
    encoding = next((name for mark, name in _BY_MARK.items() if data.startswith(mark)), "utf-8")
    how = f'encoding="{encoding}"'
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
        how = 'not UTF-8, so probably encoding="cp1252"'
    if "\0" in text:
        return f"{len(data):,} bytes, not text"
    if "\r\n" in text:
        how += ", CRLF line ends"
    lines = text.splitlines()
    first = "".join(f"\n    {shorten(line, _LINE_LENGTH)}" for line in lines[:_FIRST_LINES])
    return f"{len(data):,} bytes, {len(lines):,} lines, {how}. It begins:{first}"
