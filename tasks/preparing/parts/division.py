"""Decide which files are the measure, from their names and from what the commands open.

Where the evidence allows both, a file is protected, unless that would leave agents nothing that
the score depends on. Each such choice is a `Doubt`, about which the user can be asked.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from teamrace.tasks.preparing.parts.conventions import (
    is_benchmark,
    is_project_file,
    is_script,
    is_test,
    sounds_like_a_scorer,
)
from teamrace.tasks.preparing.parts.mentions import Mentions, Sources
from teamrace.tasks.preparing.parts.named_files import Command

Cause = Literal["named", "helper", "data", "runs_alone", "makefile"]
_SOURCE_FOLDERS = {"src", "lib", "pkg", "internal"}


@dataclass(frozen=True)
class Doubt:
    """A file that may be the measure or the subject."""

    file: str
    cause: Cause
    is_measure: bool
    """What holds if nobody answers."""


@dataclass(frozen=True)
class Use:
    """A command, and what it did in the untouched repository."""

    command: Command
    opened: frozenset[str] = frozenset()
    runs_built_code: bool = False
    """Whether it ran something that a build had made, which shows none of its sources."""


@dataclass
class Division:
    measure: set[str] = field(default_factory=set)
    doubts: list[Doubt] = field(default_factory=list)
    exposed: set[str] = field(default_factory=set)
    """The subject's files that seem to do the measuring too."""


def divide(
    sources: Sources,
    check: Use,
    score: Use,
    protected: Collection[str],
    answers: Mapping[str, bool],
) -> Division:
    """`protected` are the files that are protected already. `answers` settle earlier doubts."""
    return _Divider(sources, check, score, protected, answers).divide()


class _Divider:
    def __init__(
        self,
        sources: Sources,
        check: Use,
        score: Use,
        protected: Collection[str],
        answers: Mapping[str, bool],
    ) -> None:
        self._sources = sources
        self._code = sources.code
        self._check = check
        self._score = score
        self._answers = answers
        self._protected = frozenset(protected)
        self._scored = (score.opened | score.command.named) & sources.files
        self._named_code = score.command.named & self._code
        self._benchmarks = set(filter(is_benchmark, sources.files))
        self._benchmarks |= set(filter(sounds_like_a_scorer, self._named_code))
        self._tests = set(filter(is_test, sources.files))
        self._measure = self._benchmarks | self._protected
        self._doubts: list[Doubt] = []
        self._tested = self._find_tested()

    def divide(self) -> Division:
        scripts = self._take_scripts()
        self._take_helpers(scripts)
        self._take_check_s_scripts()
        self._take_data()
        self._release_what_runs_alone()
        for name in sorted(self._check.command.makefiles | self._score.command.makefiles):
            self._settle(name, "makefile", guess=self._has_subject_code())
        exposed = (scripts | self._benchmarks | self._score.command.makefiles) - self._measure
        exposed |= {doubt.file for doubt in self._doubts if doubt.cause == "helper"} - self._measure
        return Division(self._measure, self._doubts, exposed)

    def _find_tested(self) -> frozenset[str]:
        """The code that the check runs. One that opens the benchmark too may be a mere linter."""
        opened = self._check.opened & self._code
        scripts = self._named_code | (self._benchmarks & self._scored)
        if opened & scripts - self._tests:
            opened = frozenset(self._sources.reached(opened & self._tests, opened))
        return opened - self._tests - self._benchmarks

    def _take_scripts(self) -> set[str]:
        """Settle the code that the scoring command names, and return all that may be a script."""
        scripts = set(self._named_code - self._measure - self._tests - self._tested)
        run_benchmarks = self._benchmarks & self._scored & self._code
        wrappers = {name for name in scripts if self._sources.reached([name], run_benchmarks)}
        self._measure |= wrappers
        scripts -= wrappers
        if self._named_code & (self._benchmarks | wrappers):
            return wrappers  # The others are what the benchmark is given to run.
        runs_more = bool(self._subject_code() - scripts) or self._runs_built_subject(scripts)
        for name in sorted(scripts):
            self._settle(name, "named", guess=runs_more)
        return scripts | wrappers

    def _take_helpers(self, scripts: set[str]) -> None:
        drivers = (self._benchmarks & self._scored | self._named_code) & self._measure & self._code
        if not (helpers := self._used_only_by(drivers)):
            return
        rest = self._subject_code() - helpers
        mentions = self._sources.mentions(drivers)
        is_built = self._runs_built_subject(helpers)
        calls_rest = is_built or any(name in mentions for name in rest)
        rest_is_tested = is_built or bool(rest & self._tested)
        has_benchmark = bool(drivers & self._benchmarks)
        if has_benchmark and calls_rest and rest_is_tested:
            self._measure |= helpers
            return
        signs = (has_benchmark or not scripts, calls_rest, rest_is_tested)
        for name in sorted(helpers):
            self._settle(name, "helper", guess=sum(signs) >= 2)

    def _used_only_by(self, drivers: set[str]) -> set[str]:
        """The code that the score runs for those scripts, and that no other code names."""
        beside = {PurePosixPath(name).parent for name in drivers}
        taken = _SOURCE_FOLDERS | _top_folders(self._tested)
        if not self._tested:  # Any folder may then be the project's own.
            taken |= _top_folders(self._code) - _top_folders(drivers)
        eligible = {
            name
            for name in self._subject_code() - self._tested - self._named_code
            if _top_folder(name) not in taken
            and (self._tested or PurePosixPath(name).parent in beside)
        }
        if not (found := self._sources.reached(drivers, eligible)):
            return found
        others = self._code - found - drivers - self._benchmarks
        return found - self._sources.reached(others, found)

    def _take_check_s_scripts(self) -> None:
        """A script that the check names is a test, unless the score runs it too."""
        named = self._check.command.named & self._code - self._scored - self._tests
        for name in named:
            is_cargo_example = name.startswith("examples/") and name.endswith(".rs")
            if is_script(name) or is_cargo_example or not PurePosixPath(name).suffix:
                self._measure.add(name)

    def _take_data(self) -> None:
        opened = (self._check.opened | self._scored) & self._sources.files - self._measure
        data = {name for name in opened - self._code - self._tests if not is_project_file(name)}
        if not self._has_subject_code():
            self._leave_as_subject(data & self._scored)
            data -= self._scored
        running = (self._check.opened | self._scored) & self._code
        subject = running - self._measure - self._tests
        by_subject = self._sources.mentions(subject - self._named_code)
        by_measure = self._sources.mentions(running - subject | self._named_code)
        commands = self._check.command.words | self._score.command.words
        by_measure.words |= Mentions.in_text(" ".join(commands)).words
        taken = _SOURCE_FOLDERS | _top_folders(subject)
        for name in data:
            is_apart = _top_folder(name) not in taken
            is_named = name in by_measure or (is_apart and _top_folder(name) in by_measure.words)
            only_scored = is_apart and name not in self._check.opened
            if only_scored or (is_named and name not in by_subject):
                self._measure.add(name)

    def _leave_as_subject(self, data: set[str]) -> None:
        """The score rests on no code that agents could change, so it is about these files."""
        if len(data) > 1 or self._scored & self._benchmarks - self._protected:
            for name in sorted(data):
                self._settle(name, "data", guess=False)

    def _release_what_runs_alone(self) -> None:
        """A benchmark that runs nothing else may hold the very code that is to be improved."""
        left = {name for name in self._scored - self._measure if not is_project_file(name)}
        if left or self._has_subject_code():
            return
        has_other_code = bool(self._code - self._measure - self._tests)
        used = self._code if self._score.runs_built_code else self._scored
        held = used & self._benchmarks - self._protected
        if others := held - self._named_code:
            has_other_code &= not others & self._code
        for name in sorted(others or held):
            self._settle(name, "runs_alone", guess=has_other_code)

    def _settle(self, name: str, cause: Cause, *, guess: bool) -> None:
        if name in self._protected:
            return
        if name not in self._answers:
            self._doubts.append(Doubt(name, cause, guess))
        if self._answers.get(name, guess):
            self._measure.add(name)
        else:
            self._measure.discard(name)

    def _subject_code(self) -> frozenset[str]:
        """The code that the score runs, and that is not protected so far."""
        return self._scored & self._code - self._measure

    def _runs_built_subject(self, without: Collection[str] = ()) -> bool:
        others = self._code - self._measure - self._tests
        return self._score.runs_built_code and bool(others.difference(without))

    def _has_subject_code(self) -> bool:
        """An import counts too, since an installed copy may have been opened in its place."""
        if self._subject_code() or self._runs_built_subject():
            return True
        return bool(self._sources.reached(self._scored, self._code - self._measure))


def _top_folder(name: str) -> str | None:
    top, is_folder, _ = name.partition("/")
    return top if is_folder else None


def _top_folders(names: Collection[str]) -> set[str]:
    return set(filter(None, map(_top_folder, names)))
