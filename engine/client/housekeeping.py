"""Rename and delete runs, and prune the cache."""

import contextlib
import os
import re
import stat
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.client.run_contents import foreign_paths
from teamrace.engine.machine import setup_status
from teamrace.engine.record.disk import bytes_in
from teamrace.engine.record.events import RunResumed, RunStarted
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.series_folder import SeriesFolder
from teamrace.verifiers.common.app_folders import cache_folder, runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import removal_command, sweep_scratch
from teamrace.verifiers.common.text import last_line
from teamrace.verifiers.name_lists import listed

_HASHED = r"[0-9a-f]{16}(\.made)?"
_BUILD = r"(linked-)?[\d.]+-\w+-[0-9a-f]{12}"
_UNFINISHED = r"\.(gguf|\d+\.part)"

# For each folder of the cache: what it holds, and the names that teamrace gives to that.
_QUICK_TO_MAKE = {
    "tasks": ("copies and set-ups of tasks", _HASHED),
    "bundles": ("tasks that came through Ray", rf"([0-9a-f]{{16}}-)?{_HASHED}"),
    "scratch": ("what killed commands left", r"teamrace-scratch-\w+"),
    "python": ("tasks' Python packages", _HASHED),
    "builds": ("what compiling llama.cpp left", _BUILD),
    "demo": ("the unpacked demonstration", _HASHED),
}
_SLOW_TO_MAKE = {
    "models": ("converted models", rf"SmolLM2-135M-Instruct-Q8_0{_UNFINISHED}"),
    "bench": ("the benchmark's model", rf"hybrid{_UNFINISHED}"),
    "wheels": ("builds of llama.cpp", _BUILD),
    "peers": ("llama-server, for the benchmark", _BUILD),
    "source": ("llama.cpp's source", r"llama-cpp-python(-\d+)+(\.made)?"),
}


@dataclass(frozen=True)
class Cache:
    path: Path
    holds: str
    entries: list[Path]
    """Those in it that teamrace made."""
    bytes: int


def rename_run(run: RunFolder, name: str) -> RunFolder:
    """It stays in the folder that holds it."""
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise UserError(f'A run cannot be named "{name}".', "Use letters, digits, - and _.")
    if SeriesFolder.holding(run):
        raise UserError(f"{run.handle} is part of a series.", "Rename the series' folder.")
    source = run.path.resolve()
    if os.path.lexists(target := source.with_name(name)):
        raise UserError(f"{target} exists.", "Choose another name.")
    with _alone_with(run):
        source.rename(target)
    renamed = RunFolder.find(str(runs_folder() / name if _is_listed(target) else target))
    renamed.enlist()
    return renamed


def delete_run(run: RunFolder) -> list[str]:
    """Remove only what teamrace made. Returns the names of other files, which keep the folder."""
    folder = run.path.resolve()
    if not run.lock_file.exists():
        run.state()  # Another program's events.db is refused here.
    copies = _copies_elsewhere(run)
    with _alone_with(run):
        foreign = foreign_paths(run)
        for copy in copies:
            _remove(copy)
        # These go last, so that a delete that was cut short can be repeated.
        last = {folder / run.log_file.name, folder / run.lock_file.name}
        _remove_all_but(folder, {*foreign, *last})
        _remove_all_but(folder, {*foreign})
        if not foreign:
            folder.rmdir()
    sweep_scratch()
    return [str(path.relative_to(folder)) for path in foreign]


def what_stays(run: RunFolder, names: list[str]) -> str:
    return f"{run.path} stays, for the files of yours in it: {listed(names)}."


def caches(*, everything: bool) -> list[Cache]:
    kinds = _QUICK_TO_MAKE | (_SLOW_TO_MAKE if everything else {})
    found = []
    for kind, (holds, pattern) in kinds.items():
        path = cache_folder() / kind
        entries = [entry for entry in path.glob("*") if re.fullmatch(pattern, entry.name)]
        if size := sum(map(_bytes_of, entries)):
            found.append(Cache(path, holds, entries, size))
    return found


def prune(chosen: list[Cache]) -> None:
    if live := next((run for run in RunFolder.all() if run.engine_alive()), None):
        raise UserError(f"{live.handle} is running, and may use the cache.", "Prune afterwards.")
    if setup_status.under_way():
        raise UserError("llama.cpp is being set up in the cache.", "Prune afterwards.")
    for cache in chosen:
        for entry in cache.entries:
            _remove(entry)


def _copies_elsewhere(run: RunFolder) -> list[Path]:
    """What this machine holds for the run outside its folder, and no other run uses."""
    others = [other for other in RunFolder.all() if other.path.resolve() != run.path.resolve()]
    return sorted(_places_used(run).difference(*map(_places_used, others)))


def _places_used(run: RunFolder) -> set[Path]:
    try:
        starts = run.find_events(Query(types=["run_started", "run_resumed"]))
    except UserError:
        return set()
    places = set()
    for start in starts:
        assert isinstance(start, RunStarted | RunResumed)
        # A log may come from anywhere, so it gives only names of the right form.
        if re.fullmatch(_HASHED, start.run_id):
            places.add(runs_folder() / ".cluster" / start.run_id)
        if (copy := start.paths.task_copy) and re.fullmatch(_HASHED, copy.name):
            for kind in ("tasks", "bundles"):
                places.update((cache_folder() / kind).glob(f"{copy.name}*"))
    return places


@contextlib.contextmanager
def _alone_with(run: RunFolder) -> Iterator[None]:
    """Hold the run's lock, and afterwards remove the links that led to it."""
    links = [p for p in runs_folder().glob("*") if p.is_symlink() and _leads_to(p, run)]
    with open(run.lock()):
        yield
    for link in links:
        link.unlink()


def _leads_to(link: Path, run: RunFolder) -> bool:
    """Whether it is the link that `enlist` made for the run."""
    if not re.fullmatch(r".+-[0-9a-f]{4}", link.name):
        return False
    return os.path.realpath(link) == os.path.realpath(run.path)


def _is_listed(path: Path) -> bool:
    return path.parent == runs_folder().resolve()


def _bytes_of(path: Path) -> int:
    return bytes_in(path) if path.is_dir() else path.lstat().st_blocks * 512


def _remove_all_but(folder: Path, kept: set[Path]) -> None:
    holders = {parent for path in kept for parent in path.parents}
    pending = [folder]
    while pending:
        for path in pending.pop().iterdir():
            if path in holders:
                path.chmod(path.stat().st_mode | stat.S_IRWXU)
                pending.append(path)
            elif path not in kept:
                _remove(path)


def _remove(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    result = subprocess.run(removal_command(path), capture_output=True, text=True, errors="replace")
    if result.returncode:
        reason = last_line(result.stderr)
        raise UserError(f"Not all of {path} could be removed: {reason}.", "Check who owns it.")
