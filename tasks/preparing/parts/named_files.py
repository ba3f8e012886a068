"""Which files a command names, itself or through `package.json` and a Makefile."""

import json
import os
import re
import shlex
from dataclasses import dataclass

from teamrace.tasks.preparing.parts.conventions import MAKEFILES, is_script
from teamrace.tasks.preparing.parts.mentions import Sources

_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}


@dataclass(frozen=True)
class Command:
    words: frozenset[str]
    """Its own words, and those of the package scripts that it runs."""
    named: frozenset[str]
    makefiles: frozenset[str]


def read_command(command: str | None, sources: Sources) -> Command:
    words = _with_package_scripts(words_of(command or ""), sources)
    named = _files_among(words, sources)
    makefiles = sources.files.intersection(MAKEFILES if "make" in words else ())
    for makefile in makefiles:
        # A recipe also names the sources that it compiles, and those are the subject.
        recipes = words_of(_recipes(sources.text(makefile), words))
        named |= set(filter(is_script, _files_among(recipes, sources)))
    return Command(frozenset(words), frozenset(named), makefiles)


def words_of(command: str) -> list[str]:
    """Quoted text counts both whole and as words, since it may be a path or another command."""
    words = re.findall(r"[\w.~/+@-]+(?::[\w-]+)*", command)
    try:
        return words + [word for word in shlex.split(command) if " " in word]
    except ValueError:
        return words


def _files_among(words: list[str], sources: Sources) -> set[str]:
    folders = [""]
    names = []
    for before, word in zip(["", *words], words, strict=False):
        module = word.replace(".", "/")
        if before == "cd":
            folders.append(word)
        elif before == "-m":
            names += [f"{module}.py", f"{module}/__main__.py"]
        elif before == "--example":
            names += [f"examples/{word}.rs", f"examples/{word}/main.rs"]
        elif before == "--bin" or word.startswith("target/"):
            program = os.path.basename(word)
            names += [f"src/bin/{program}.rs", f"examples/{program}.rs"]
        else:
            names.append(word)
    paths = {os.path.normpath(os.path.join(folder, name)) for folder in folders for name in names}
    return paths & sources.files


def _with_package_scripts(words: list[str], sources: Sources) -> list[str]:
    if _PACKAGE_MANAGERS.isdisjoint(words):
        return words
    try:
        scripts = dict(json.loads(sources.text("package.json"))["scripts"])
    except (ValueError, TypeError, KeyError):
        return words
    words = list(words)
    for word in words:  # The list grows as it is read, and each script is added once.
        for name in (f"pre{word}", word, f"post{word}"):
            words += words_of(str(scripts.pop(name, "")))
    return words


def _recipes(makefile: str, targets: list[str]) -> str:
    rules = re.findall(r"^([^\s:=#][^:=\n]*):(?!=).*\n((?:\t.*\n?)+)", makefile, re.MULTILINE)
    return "\n".join(
        recipe for names, recipe in rules if not set(names.split()).isdisjoint(targets)
    )
