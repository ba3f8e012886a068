"""Tell what teamrace wrote in a run's folder from what a person has put there."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from teamrace.engine.event_base import Event
from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import COMBINED, OWN_FILE, RunFolder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

_AGENTS = r"teams/\d+/agents(-before-\d+)?"
_OWN_FOLDER = re.compile(
    rf"teams(/\d+(/(submissions|posts|folders))?)?|{_AGENTS}|task|folders|{COMBINED}"
)
_WORKSPACE = re.compile(rf"{_AGENTS}/\d+(\.new|\.\d+)?")
_STORED = re.compile(
    r"teams/\d+/((posts|folders)/[0-9a-f]{64}|folders/\d+\.json|\w+/\.draft-\d+)"
    rf"|{COMBINED}/[0-9a-f]{{12}}\.(patch|md)"
    r"|folders/([0-9a-f]{64}|0\.json)"
    r"|task/(git|(origin|additions)\.json)"
)
_ANSWER = re.compile(r"(?:teams/\d+/submissions/\d+|head-start)(\.\w+)?")
_SNAPSHOT = re.compile(r"task/(tree|shared|unseen)")
_WRITTEN_BY_LOOKING = ("__pycache__", STATE_FOLDER)
_UNLOGGED_SECONDS = 60
"""An engine that was killed is taken to have lived this long after its last event."""


@dataclass(frozen=True)
class _History:
    suffixes: set[str]
    """Those of the run's answers."""
    rests: list[tuple[float, float]]
    """The spans of time in which the run is known to have had no engine."""
    lock: os.stat_result
    """The lock is never written. So if its times are late, the whole folder has been copied."""

    def was_written_at_rest(self, file: os.stat_result) -> bool:
        return self._is_at_rest(file.st_mtime, self.lock.st_mtime)

    def was_placed_at_rest(self, file: os.stat_result) -> bool:
        """A file that is moved in keeps its mtime, but not its ctime."""
        return self.was_written_at_rest(file) or self._is_at_rest(file.st_ctime, self.lock.st_ctime)

    def _is_at_rest(self, moment: float, copied: float) -> bool:
        return any(copied < start < moment < end for start, end in self.rests)


def foreign_paths(run: RunFolder) -> list[Path]:
    """What teamrace and its agents did not write. A folder stands for all that it holds.

    Most of a run's files are known by their names. Agents choose any names, so in their folders
    and in the repository's copy, a file is foreign if it was written while the run had no engine.
    """
    root = run.path.resolve()
    history = _history(run)
    found: list[Path] = []
    pending = [root]
    while pending:
        for path in pending.pop().iterdir():
            name = path.relative_to(root).as_posix()
            is_folder = path.is_dir() and not path.is_symlink()
            if is_folder and _OWN_FOLDER.fullmatch(name):
                pending.append(path)
            elif is_folder and _WORKSPACE.fullmatch(name):
                found += _files_in(path, history.was_placed_at_rest)
            elif is_folder and _SNAPSHOT.fullmatch(name):
                # These are hard links to the cache, whose other links change their ctime.
                found += _files_in(path, history.was_written_at_rest)
            elif not _is_own(name, path, history):
                found.append(path)
    return sorted(found)


def _is_own(name: str, path: Path, history: _History) -> bool:
    if answer := _ANSWER.fullmatch(name):
        if history.was_placed_at_rest(path.lstat()):
            return False
        return (answer[1] or "") in history.suffixes or not history.suffixes
    return bool(OWN_FILE.fullmatch(name) or _STORED.fullmatch(name))


def _files_in(folder: Path, is_wanted: Callable[[os.stat_result], bool]) -> Iterator[Path]:
    pending = [str(folder)]
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
            for entry in (each for each in entries if each.name not in _WRITTEN_BY_LOOKING):
                if entry.name == ".git":
                    # Looking rewrites git's index, but only a commit or the like writes a ref.
                    if any(_files_in(Path(entry.path, "refs"), is_wanted)):
                        yield Path(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif is_wanted(entry.stat(follow_symlinks=False)):
                    yield Path(entry.path)
        except OSError:  # An agent made it unreadable, or too deep to name.
            continue


def _history(run: RunFolder) -> _History:
    try:
        marks = run.find_events(Query(types=["run_started", "run_resumed", "run_ended"]))
        answers = run.find_events(Query(types=["submission"]))
        rests = list(_rests(run, marks))
    except UserError:  # A run with a damaged log can be deleted too.
        return _History(set(), [], run.lock_file.stat())
    files = [event.file for event in answers if isinstance(event, events.Submission)]
    for event in marks:
        if isinstance(event, events.RunStarted) and event.task.head_start:
            files.append(event.task.head_start.file)
    return _History({PurePosixPath(file).suffix for file in files}, rests, run.lock_file.stat())


def _rests(run: RunFolder, marks: Sequence[Event]) -> Iterator[tuple[float, float]]:
    """The time before each resume, and the time since the last engine ended or was killed."""
    resumes = [(mark.seq - 1, mark.time) for mark in marks if isinstance(mark, events.RunResumed)]
    for until, end in [*resumes, (None, time.time())]:
        earlier = [mark for mark in marks if until is None or mark.seq <= until]
        if earlier and isinstance(earlier[-1], events.RunEnded):
            yield earlier[-1].time, end
        else:
            for last in run.find_events(Query(until=until, limit=1, newest=True)):
                yield last.time + _UNLOGGED_SECONDS, end
