"""Run the scoring command once under a profiler, and say briefly where its time goes."""

import contextlib
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.built_files import COMPILED, SCRIPTS
from teamrace.tasks.preparing.completing import editable_files
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.profiling import stacks
from teamrace.tasks.preparing.profiling.stacks import Frame, Sample
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import STATE_FOLDER, Sandbox

SHORTEST = 0.1
"""In seconds. A shorter benchmark gives too few samples."""
LONGEST = 60
"""In seconds. A longer one is not worth running once more."""
_MOST_ROWS = 10
_LEAST_ROW = 0.02
_MOST_LINES = 3
_LEAST_LINE = 0.1
_LEAST_SECONDS = 0.03
_PLACE = f"{STATE_FOLDER}/profile"
_LARGEST = 64 << 20


@dataclass(frozen=True)
class _Profiler:
    languages: tuple[str, ...]
    script: str
    """It runs "$COMMAND", and leaves files in the folder $PROFILE."""
    readers: Mapping[str, Callable[[str], Iterator[Sample]]]
    """By the suffix of the files that each reads."""
    knows_sources: bool = True
    """Otherwise it knows only binaries, in which the benchmark and the project are one."""


_PROFILERS = (
    # Each of these three notices its own language, so one run serves them all.
    _Profiler(
        (".py", ".go", *SCRIPTS),
        """
        export PYTHONPATH="$PROFILE${PYTHONPATH:+:$PYTHONPATH}"
        export NODE_OPTIONS="$NODE_OPTIONS --require \\"$PROFILE/profile.cjs\\""
        export GOFLAGS="$GOFLAGS -cpuprofile=$PROFILE/go.out"
        bash -c "$COMMAND" > /dev/null || exit
        cd "$PROFILE"
        [ ! -s go.out ] || go tool pprof -traces -filefunctions go.out > go.traces
        """,
        {
            ".stacks": stacks.from_python,
            ".cpuprofile": stacks.from_node,
            ".traces": stacks.from_pprof,
        },
    ),
    _Profiler(
        COMPILED,
        """
        perf record -q -N -F 999 -e cpu-clock:u -o "$PROFILE/data" bash -c "$COMMAND" > /dev/null &&
        perf script -i "$PROFILE/data" -F period,ip,sym,dso > "$PROFILE/all.perf"
        """,
        {".perf": stacks.from_perf},
        knows_sources=False,
    ),
)


@dataclass(frozen=True)
class Profile:
    table: str
    share: float | None
    """The share of the time that the project's code, and what that calls, takes. None: unknown."""


async def take_profile(
    task: Repository, snapshot: Snapshot, sandbox: Sandbox, baseline: Baseline
) -> Profile | None:
    """None if no profiler could tell anything. A profiler that fails is no fault of the task's."""
    if not (baseline.timed and SHORTEST <= baseline.seconds <= LONGEST):
        return None
    editable = set(editable_files(snapshot))
    limits = task.manifest.limits
    brief = limits.model_copy(update={"seconds": min(limits.seconds, 3 * baseline.seconds + 15)})
    found: list[Profile] = []
    with contextlib.suppress(OSError, ValueError, FileToolError), scratch() as copy:
        await snapshot.fill(copy, sandbox)
        shutil.copytree(Path(__file__).with_name("injected"), copy / _PLACE)
        if task.build:
            await sandbox.run(["bash", "-c", task.build], copy, limits)
        root = sandbox.path_of(copy)
        for profiler in _PROFILERS:
            if any(each.share is None or each.share > 0.5 for each in found):
                break
            if any(name.endswith(profiler.languages) for name in editable):
                script = _script(profiler, task.scoring_command, root)
                if (await sandbox.run(["bash", "-c", script], copy, brief)).ok:
                    samples = _samples(profiler, copy)
                    own = editable if profiler.knows_sources else None
                    found += filter(None, [summarise(samples, root, own)])
    if not found:
        return None
    table = "\n".join(filter(None, (each.table for each in found)))
    # Time in a compiled extension counts as its caller's, so a low share then proves nothing.
    return Profile(table, None if any(each.share is None for each in found) else found[0].share)


def summarise(samples: Iterable[Sample], root: Path, own: set[str] | None) -> Profile | None:
    """`own` are the project's files. With None, all within `root` is the project's."""
    by_line: dict[Frame, float] = defaultdict(float)
    itself: dict[Frame, float] = defaultdict(float)
    with_calls: dict[Frame, float] = defaultdict(float)
    whole = 0.0
    for stack, seconds in samples:
        whole += seconds
        frames = [each._replace(file=_within(root, each.file)) for each in stack]
        ours = [each for each in frames if each.file and (own is None or each.file in own)]
        if own is None and not ours and _is_a_library(stack[0]):
            ours = [Frame(stack[0].function, os.path.basename(stack[0].file))]
        if ours:
            by_line[ours[0]] += seconds
            itself[ours[0]._replace(line=0)] += seconds
            for function in {each._replace(line=0) for each in ours}:
                with_calls[function] += seconds
    total = sum(itself.values())
    in_libraries = sum(seconds for frame, seconds in itself.items() if _is_a_library(frame))
    if (whole if own is not None else total - in_libraries) < _LEAST_SECONDS:
        return None
    rows = []
    for function in _largest(itself, _MOST_ROWS, _LEAST_ROW * total):
        name = " ".join(f"{shorten(function.function, 100)} in {function.file}".split())
        row = f"{itself[function] / total:4.0%} {storable(shorten(name, 200))}"
        if with_calls[function] - itself[function] >= _LEAST_ROW * total:
            row += f" ({with_calls[function] / total:.0%} with its calls)"
        lines = {k: v for k, v in by_line.items() if k.line and k._replace(line=0) == function}
        for line in _largest(lines, _MOST_LINES, _LEAST_LINE * total):
            row += f", {lines[line] / total:.0%} at line {line.line}"
        rows.append(row)
    table = "\n".join(rows) if total >= _LEAST_SECONDS else ""
    return Profile(table, None if own is None else total / whole)


def _largest(times: Mapping[Frame, float], most: int, least: float) -> list[Frame]:
    found = (frame for frame, seconds in times.items() if seconds > least)
    return sorted(found, key=lambda frame: -times[frame])[:most]


def _within(root: Path, file: str) -> str:
    """A file's name in the repository, or nothing if it lies elsewhere."""
    path = Path(os.path.normpath(root / file))
    return str(path.relative_to(root)) if file and path.is_relative_to(root) else ""


def _is_a_library(frame: Frame) -> bool:
    """perf cannot tell who called `malloc`, so the C and C++ libraries get rows of their own."""
    return bool(re.match(r"lib(c|m|stdc\+\+)[.-]", os.path.basename(frame.file)))


def _script(profiler: _Profiler, command: str, root: Path) -> str:
    """A command that sets Python's path would otherwise drop the sampler from it."""
    kept = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$PROFILE":', command)
    exports = shlex.join([f"PROFILE={root / _PLACE}", f"COMMAND={kept}"])
    return f"export {exports}\n{profiler.script}"


def _samples(profiler: _Profiler, copy: Path) -> Iterator[Sample]:
    for file in sorted((copy / _PLACE).iterdir()):
        if read := profiler.readers.get(file.suffix):
            with contextlib.suppress(ValueError):  # Its process may have been ended as it wrote.
                data = Folder(copy).read(f"{_PLACE}/{file.name}", _LARGEST)
                yield from read(data.decode(errors="replace"))
