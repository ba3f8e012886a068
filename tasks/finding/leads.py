"""Read a project's files for its usual commands. Nothing here runs anything."""

import contextlib
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path, PurePosixPath

from teamrace.tasks.finding.goal_words import likeliest, likeness, subjects_of
from teamrace.tasks.finding.kits import CMAKE_OPTION, KITS, SETS_ITS_OWN_TIME, Harness, Kit, Usual
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.sandbox.files import FileToolError, Folder

_LARGEST = 32 << 20
_NOT_ITS_OWN = re.compile(r"^-|(^|/)(vendor|third_?party|node_modules|_deps|testdata|CMakeFiles)/")


class Fit(IntEnum):
    """Where a benchmark mentions what the goal is about."""

    NOWHERE = 0
    IN_ITS_CODE = 1
    IN_ITS_PATH = 2
    IN_ITS_NAME = 3


@dataclass(frozen=True)
class Lead:
    """A command that may be a benchmark."""

    title: str
    command: str
    fit: Fit
    can_be_timed: bool
    count: int = 1
    """How many benchmarks it is known to hold."""
    can_select: bool = False
    """Whether its tool can run only some. Otherwise a metric can still pick one of its results."""


class Project:
    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self._folder = Folder(root)
        self.names = sorted(name for name in names if not _NOT_ITS_OWN.search(name))

    def kits(self) -> list[Kit]:
        """The kinds of project that it is, with its main language first."""
        found = [kit for kit in KITS if self._matching(kit.marker)]
        return sorted(found, key=lambda kit: -len(self._matching(kit.sources)))

    def commands(self, usual: Iterable[Usual]) -> list[str]:
        """Those of which it shows the sign."""
        names = dict.fromkeys(re.findall(CMAKE_OPTION, self._text("CMakeLists.txt")))
        options = "".join(f" -D{name}=ON" for name in names)
        shown = (each for each in usual if next(self._fitting(each), None))
        return [each.command.format(options=options) for each in shown]

    def leads(self, kit: Kit, goal: str) -> list[Lead]:
        groups: dict[str, _Group] = {}
        taken: set[str] = set()
        for harness in kit.harnesses:
            for file, text in self._fitting(harness):
                if file not in taken:
                    taken.add(file)
                    _add(groups, harness, file, text)
        subjects = subjects_of(goal)
        return [lead for group in groups.values() for lead in group.leads(subjects)]

    def _matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.names))

    def _fitting(self, usual: Usual) -> Iterator[tuple[str, str]]:
        for name in self._matching(usual.files):
            if re.search(usual.holding, text := self._text(name)):
                yield name, text

    def _text(self, name: str) -> str:
        with contextlib.suppress(FileToolError):
            return self._folder.read(name, _LARGEST).decode("utf-8-sig", errors="replace")
        return ""


def best_first(lead: Lead) -> tuple[int, bool, int]:
    """A key for sorting. Between equal fits, a tool comes before a script, and many before few."""
    return -lead.fit, lead.can_be_timed, -lead.count


@dataclass
class _Group:
    """The benchmarks that one command runs."""

    harness: Harness
    fields: dict[str, str]
    place: str
    names: list[str] = field(default_factory=list)
    text: str = ""

    def leads(self, subjects: frozenset[str]) -> Iterator[Lead]:
        """Those benchmarks whose names suit the goal best, and then all of them."""
        harness = self.harness
        names = list(dict.fromkeys(self.names))
        suited = likeliest(subjects, names)
        fit = Fit.NOWHERE
        if suited and suited == names:
            fit = Fit.IN_ITS_NAME
        elif likeness(subjects, self.place):
            fit = Fit.IN_ITS_PATH
        elif suited or subjects & subjects_of(self.text):
            fit = Fit.IN_ITS_CODE
        if harness.only and suited and suited != names:
            chosen = shlex.quote(harness.joiner.join(map(harness.each.format, suited)))
            command = harness.only.format(names=chosen, **self.fields)
            title = f"{shorten(', '.join(suited), 100)}, in {self.place}"
            yield Lead(title, command, Fit.IN_ITS_NAME, False, len(suited), can_select=True)
        title = f"All {len(names)} benchmarks in {self.place}" if len(names) > 1 else self.place
        can_be_timed = harness.can_be_timed and not re.search(SETS_ITS_OWN_TIME, self.text)
        command = harness.command.format(**self.fields)
        yield Lead(title, command, fit, can_be_timed, len(names) or 1, bool(harness.only))


def _add(groups: dict[str, _Group], harness: Harness, file: str, text: str) -> None:
    path = PurePosixPath(file)
    folder = f"./{path.parent}" if path.parent.parts else "."
    parts = {"file": file, "folder": folder, "stem": path.stem}
    fields = {key: shlex.quote(value) for key, value in parts.items()}
    names = []
    if re.compile(harness.holding).groups:
        names = list(filter(None, re.findall(harness.holding, text)))
    if "{name}" in harness.command:
        for name in names:
            command = harness.command.format(name=name)
            groups[command] = _Group(harness, {"name": name}, f"{name} in {file}", [], text)
        return
    place = f"the package {folder}" if "{folder}" in harness.command else file
    group = groups.setdefault(harness.command.format(**fields), _Group(harness, fields, place))
    group.names += names
    group.text += text
