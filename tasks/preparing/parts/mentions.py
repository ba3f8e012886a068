"""A repository's files, and which of them name which."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from teamrace.tasks.preparing.parts.conventions import is_project_file, is_source
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import MIB

_WORD = re.compile(r"[\w.+-]*\w")
_IMPORT = re.compile(
    r"""^\s*(?:from|import|use|mod|source|\#\s*include)\b.*|\bfrom\s*['"].*"""
    r"""|\b(?:require\w*|import|import_module|include)\s*[('"].*|\s-m\s+\S+""",
    re.MULTILINE,
)
_STAND_FOR_THEIR_FOLDER = ("__init__", "__main__", "index", "mod")


@dataclass
class Mentions:
    """The names in some code or some commands."""

    words: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)

    @classmethod
    def in_text(cls, text: str) -> "Mentions":
        imports = re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text)))
        return cls(set(_WORD.findall(text)), set(imports))

    def __contains__(self, name: str) -> bool:
        """Whether the file is named in full, or is imported as a module."""
        path = PurePosixPath(name)
        module = path.parent.name if path.stem in _STAND_FOR_THEIR_FOLDER else path.stem
        return path.name in self.words or (is_source(name) and module in self.imports)


class Sources:
    def __init__(self, root: Path, files: Collection[str]) -> None:
        self.root = root
        self.files = frozenset(files)
        self._mentions: dict[str, Mentions] = {}

    @functools.cached_property
    def code(self) -> frozenset[str]:
        """The programs and their sources. All other files are data, or the project's settings."""
        return frozenset(
            name
            for name in self.files
            if (is_source(name) or self._has_shebang(name)) and not is_project_file(name)
        )

    def text(self, name: str) -> str:
        """It is empty for a file that is missing or huge, or a link that leads out."""
        with contextlib.suppress(FileToolError):
            return Folder(self.root).read(name, MIB).decode("utf-8-sig", errors="replace")
        return ""

    def mentions(self, names: Iterable[str]) -> Mentions:
        found = Mentions()
        for name in names:
            if name not in self._mentions:
                self._mentions[name] = Mentions.in_text(self.text(name))
            found.words |= self._mentions[name].words
            found.imports |= self._mentions[name].imports
        return found

    def reached(self, starts: Iterable[str], among: Iterable[str]) -> set[str]:
        """The files of `among` that those name, directly or through one another."""
        left = set(among)
        found: set[str] = set()
        latest = set(starts)
        while latest and left:
            mentions = self.mentions(latest & self.code)
            latest = {name for name in left if name in mentions}
            left -= latest
            found |= latest
        return found

    def _has_shebang(self, name: str) -> bool:
        return not PurePosixPath(name).suffix and self.text(name).startswith("#!")
