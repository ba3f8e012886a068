"""Find out whether a protected script runs to its last line, and with the real clocks.

A silent script that is cut short by `os._exit(0)` looks just like one that finished. So its command
runs once more, untimed, with a line added to the script. That line leaves a file, which names the
clocks that have been replaced.
"""

import contextlib
import json
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from teamrace.verifiers.same_work.record import Scripts
from teamrace.verifiers.sandbox.files import FileToolError, Folder

_NAMED = re.compile(
    r"(?:\b(?:python[\d.]*|node|uv run)(?: +-[\w=.-]+)* +|(?<![\w.])\./)"
    r"([\w./-]+\.(?:py|[cm]?js))\b"
)
_MODULE = re.compile(r"\bpython[\d.]* +-m +([\w.]+)")
_CALIBRATES = re.compile(rb"autorange|\bwhile\b.*(time|perf_counter|monotonic|now|elapsed)")
_LAST_EXIT = re.compile(rb"\b((?:sys\.exit|exit|raise SystemExit)\()(.+)\)\s*\Z")
_LARGEST = 1 << 20
_MOST_CLOCKS = 4

_PYTHON = """
import time, timeit

def is_real(clock, name):
    return type(clock) is type(len) and (clock.__module__, clock.__name__) == ("time", name)

names = ["time", "perf_counter", "monotonic", "process_time", "thread_time"]
names += [name + "_ns" for name in names]
clocks = [(name, getattr(time, name, None)) for name in names]
clocks += [(name, getattr(script.get("time"), name, script.get(name))) for name in names]
clocks += [("perf_counter", each.get("default_timer")) for each in (vars(timeit), script)]
fakes = {name for name, clock in clocks if callable(clock) and not is_real(clock, name)}
with open(path, "w") as file:
    file.write(" ".join(sorted(fakes)))
"""
# JavaScript cannot tell a built-in function from another, so each clock has to time a pause.
_JAVASCRIPT = """
;import("node:fs").then((fs) => {
  const clocks = Object.entries({
    "Date.now": () => Date.now(),
    "performance.now": () => globalThis.performance.now(),
    "process.hrtime": () => process.hrtime().reduce((s, ns) => s * 1e3 + ns / 1e6),
    "process.hrtime.bigint": () => Number(process.hrtime.bigint()) / 1e6,
  });
  const starts = clocks.map(([, clock]) => clock());
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  const fakes = clocks.filter(([, clock], index) => !(clock() - starts[index] > 47));
  fs.writeFileSync(PATH, fakes.map(([name]) => name).join(" "));
});
"""


def scripts_of(command: str) -> list[str]:
    """The Python and JavaScript files that the command may run. Not all need exist."""
    modules = [name.replace(".", "/") for name in _MODULE.findall(command)]
    names = _NAMED.findall(command)
    names += [name + ending for name in modules for ending in (".py", "/__main__.py")]
    return list(dict.fromkeys(map(os.path.normpath, names)))


def any_calibrates(root: Path, scripts: Iterable[str]) -> bool:
    """Whether one seems to repeat its work until a time has passed."""
    for script in scripts:
        with contextlib.suppress(FileToolError):
            if _CALIBRATES.search(Folder(root).read(script, _LARGEST)):
                return True
    return False


def add_last_lines(root: Path, seen_as: Path, scripts: Iterable[str]) -> dict[str, str]:
    """Return the file that each script will leave. Commands see `root` at the path `seen_as`."""
    folder = Folder(root)
    marks = {}
    for script in scripts:
        mark = f".ended-{secrets.token_hex(8)}"
        path = str(seen_as / mark)
        with_ending = _python_with_ending if script.endswith(".py") else _javascript_with_ending
        with contextlib.suppress(FileToolError):
            folder.write(script, with_ending(folder.read(script, _LARGEST), path))
            marks[script] = mark
    return marks


def read_marks(root: Path, marks: dict[str, str]) -> Scripts:
    ended = {}
    for script, mark in marks.items():
        with contextlib.suppress(FileToolError):
            fakes = Folder(root).read(mark, 1000).decode(errors="replace").split()
            ended[script] = tuple(fakes[:_MOST_CLOCKS])
    return ended


def _python_with_ending(source: bytes, mark: str) -> bytes:
    """A script that ends with `sys.exit(main())` leaves its mark once `main` has returned."""
    leave_mark = f"exec({_PYTHON!a}, {{'script': globals(), 'path': {mark!a}}})".encode()
    if last := _LAST_EXIT.search(source):
        return b"%s%s[%s,\n%s][0])\n" % (source[: last.start()], last[1], last[2], leave_mark)
    return b"%s\n\nif __name__ == '__main__': %s\n" % (source, leave_mark)


def _javascript_with_ending(source: bytes, mark: str) -> bytes:
    return source + _JAVASCRIPT.replace("PATH", json.dumps(mark)).encode()
