"""The hash of a task's scorer, which tells whether two scores are on the same scale."""

import ast
import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

INPUT = "input"
"""The task's subfolder whose files a submitted program finds beside it."""

_ALWAYS_READ = (INPUT, "schema.json")
_NOT_THE_SCORER = ("starter", "reference", "task.md", "task.toml", "__pycache__", "node_modules")
_WORD = re.compile(r"[\w.+-]+")
_IMPORTS_BY_NAME = re.compile(r"import_module|__import__|run_module|['\" ]-m\b")


class _Names(NamedTuple):
    """What a piece of code refers to."""

    paths: set[str]
    """The names of files and folders."""
    modules: set[str]


def hash_of_scorer(folder: Path, command: str, function_file: Path | None) -> str:
    return _hash_of(folder, command, files_of_scorer(folder, command, function_file))


def files_of_scorer(folder: Path, command: str, function_file: Path | None = None) -> set[Path]:
    """`input/`, and all that the scorer imports or names, step by step."""
    unread = set(_files(folder))
    read = unread & {function_file}
    names = _names_in_script(command)
    names.paths.update(_ALWAYS_READ)
    code = [function_file] if function_file and function_file.is_file() else []
    while True:
        for file in code:
            found = _names_in(file, _stamp(file))
            names.paths.update(found.paths)
            names.modules.update(found.modules)
        new = {file for file in unread - read if _is_named(file.relative_to(folder), names)}
        if not new:
            return read
        read |= new
        code = [file for file in new if file.suffix in (".py", ".sh") or file.name in command]


def hash_in_format_3(folder: Path, command: str) -> str:
    """The first logs of format 3 carry this wider hash, which covers every Python file."""
    files = sorted(_files(folder))
    code = [file for file in files if file.suffix == ".py" or file.name in command.split()]
    code += [folder / word for word in command.split() if (folder / word) in files]
    text = command + "".join(map(_text, code))
    read = set(code)
    for file in files:
        top = file.relative_to(folder).parts[0]
        if top in _ALWAYS_READ or file.name in text or any(top + end in text for end in "/\"'"):
            read.add(file)
    return _hash_of(folder, command, read)


def hash_in_format_2(folder: Path, command: str | None, file: Path | None) -> str:
    """Verdicts in logs of formats 1 and 2 carry this narrower hash."""
    digest = hashlib.sha256((command or "").encode())
    files = (
        [file, *sorted(folder.glob("*.py"))] if file else [folder / w for w in str(command).split()]
    )
    for each in files:
        if each.is_relative_to(folder) and each.is_file():
            digest.update(each.read_bytes())
    return digest.hexdigest()


def _hash_of(folder: Path, command: str, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(command.encode())
    for file in sorted(files):
        digest.update(os.fsencode(file.relative_to(folder)) + _digest(file, _stamp(file)))
    return digest.hexdigest()


def _is_named(file: Path, names: _Names) -> bool:
    """A folder that is named counts whole, since the scorer may list it."""
    top = file.parts[0]
    if file.name in names.paths or top in names.paths:
        return True
    return top.removesuffix(".py") in names.modules and (file.suffix == ".py" or top != file.name)


@functools.lru_cache(maxsize=1000)
def _names_in(file: Path, stamp: object) -> _Names:
    text = _text(file)
    if file.suffix == ".py":
        try:
            return _names_in_python(text)
        except (SyntaxError, ValueError, RecursionError):
            pass  # The task's Python may be newer than ours, so every word counts.
    return _names_in_script(text)


def _names_in_script(text: str) -> _Names:
    words = {*_WORD.findall(text), *re.split("[/\"']", text)}
    return _Names(words, {word.partition(".")[0] for word in words})


def _names_in_python(text: str) -> _Names:
    """Comments, docstrings and the names of variables refer to no file."""
    nodes = list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings, modules = [], []
    for node in nodes:
        match node:
            case ast.Import():
                modules += [alias.name for alias in node.names]
            case ast.ImportFrom():
                modules += [node.module] if node.module else [alias.name for alias in node.names]
            case ast.Constant(value=str(value)) if node not in docstrings:
                strings.append(value)
    in_strings = _names_in_script("/".join(strings))
    if _IMPORTS_BY_NAME.search(text):
        modules += in_strings.modules
    return _Names(in_strings.paths, {module.partition(".")[0] for module in modules})


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if parent != str(folder) and {"events.db", "engine.lock", "pyvenv.cfg"}.intersection(names):
            folders.clear()  # A run, or an environment, that the user keeps here.
            continue
        folders[:] = [name for name in folders if _may_matter(name)]
        yield from (
            file for name in names if _may_matter(name) and (file := Path(parent, name)).is_file()
        )


def _may_matter(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_THE_SCORER


def _stamp(file: Path) -> tuple[int, int, int]:
    found = file.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _text(file: Path) -> str:
    with file.open(errors="replace") as source:
        return source.read(1 << 20)


@functools.lru_cache(maxsize=100_000)
def _digest(file: Path, stamp: object) -> bytes:
    with file.open("rb") as source:
        return hashlib.file_digest(source, "sha256").digest()
