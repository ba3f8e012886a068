"""Guess which names some lines of code define and use, in any of the common languages.

A wrong guess costs a few measurements, since every union of changes is checked anyway.
"""

import os
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_WORD = re.compile(rb"[A-Za-z_]\w*")
_IMPORT = re.compile(
    rb"\s*(import|from +[\w.]+ +import|(pub +)?(use|mod)|using|extern crate|# *include)\b"
    rb"|.*\brequire\("
    rb'|\t(\w+ )?"[\w./-]+"\s*$'  # Go lists its imports within brackets.
)
_NOT_NAMES = {b"import", b"from", b"as", b"use", b"pub", b"std", b"include", b"const", b"require"}
_KEYWORD = re.compile(
    rb"\s*(?:(?:pub(?:\(\w+\))?|async|const|export|default|unsafe) +)*"
    rb"(?:def|class|fn|func|function|struct|enum|trait|impl|type|interface|#define) +"
    rb"(?:\([^)]*\) *)?([A-Za-z_]\w*)"
)
_PROSE = re.compile(rb"\s+(?:class|function|type|interface) +\w+(?:[.,]| +[A-Za-z`])[^{;]*$")
"""A line of a docstring may begin with a keyword, as in "function that takes a value"."""
_AT_THE_MARGIN = re.compile(rb"(?=[A-Za-z_])[\w *&<>]*?\b([A-Za-z_]\w*) *[=(:\[]")
_ASSIGNMENT = re.compile(rb"(?:[A-Za-z_]+ +)*([A-Za-z_]\w*) *(?::[^=]+)?=[^=]")
_ATTRIBUTE = re.compile(rb"\s*(?:self|this)\.(\w+) *(?::[^=]+)?=[^=]")
_STAND_FOR_THEIR_FOLDER = ("__init__", "index", "mod")


def words_in(lines: Iterable[bytes]) -> set[bytes]:
    return {word for line in lines for word in _WORD.findall(line)}


def is_import(line: bytes) -> bool:
    return bool(_IMPORT.match(line))


def assigned_name(line: bytes) -> bytes | None:
    """The name to which a line at the left margin gives a value."""
    found = _ASSIGNMENT.match(line)
    return found[1] if found else None


def opened_name(line: bytes) -> bytes | None:
    """The function, class or constant whose definition begins on that line."""
    if is_import(line) or _PROSE.match(line):
        return None
    found = _KEYWORD.match(line) or _AT_THE_MARGIN.match(line)
    return found[1] if found else None


def imported_names(lines: Iterable[bytes]) -> set[bytes]:
    return words_in(filter(is_import, lines)) - _NOT_NAMES


def defined_names(lines: Iterable[bytes]) -> set[bytes]:
    """The names that other code may use because of these lines."""
    names = set()
    for line in lines:
        names |= imported_names([line])
        if name := opened_name(line):
            names.add(name)
        if attribute := _ATTRIBUTE.match(line):
            names.add(attribute[1])
    return names


def mentions_file(lines: Iterable[bytes], name: str) -> bool:
    """Whether the lines give that file's name, or import it as a module."""
    lines = list(lines)
    path = PurePosixPath(name)
    module = path.parent.name if path.stem in _STAND_FOR_THEIR_FOLDER else path.stem
    if os.fsencode(module) in imported_names(lines):
        return True
    whole_name = re.compile(rb"(?<![\w.-])%b(?![\w-])" % re.escape(os.fsencode(path.name)))
    return bool(path.suffix) and any(map(whole_name.search, lines))
