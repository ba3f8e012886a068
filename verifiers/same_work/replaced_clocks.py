"""Find the clocks that a patch's source assigns to.

A benchmark tool chooses how long to run, so teamrace's own clock cannot contradict it. It has no
script to which a last line could be added either. Only the source shows that its clock is false.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from teamrace.verifiers.checks import Check, failed
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import MIB

_PYTHON_CLOCK = r"(?:time|perf_counter|monotonic|process_time|thread_time)(?:_ns)?|default_timer"
_PYTHON_ALIAS = re.compile(r"\b(?:time|timeit) as (\w+)")
_JAVASCRIPT_FILE = re.compile(r".*\.[cm]?[jt]sx?")
_JAVASCRIPT_CLOCKS = (
    ("performance|Date", "now"),
    ("process", "hrtime"),
    ("hrtime", "bigint"),
    ("globalThis|global|window", "performance|Date"),
)
_PYTHON_PROSE = re.compile(r"#.*|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''")
_JAVASCRIPT_PROSE = re.compile(r"(?m)//.*|^[ \t]*/?\*.*")


def hold_source(original: Path, copy: Path, changed: Iterable[str]) -> Check | None:
    """Return a failed check if a changed file replaces a clock that it left alone before."""
    for name in changed:
        if name.endswith(".py") or _JAVASCRIPT_FILE.fullmatch(name):
            before = clocks_replaced(name, _text_of(original, name))
            if new := clocks_replaced(name, _text_of(copy, name)) - before:
                return failed("clock", f"{name} replaces {min(new)}")
    return None


def clocks_replaced(name: str, source: str) -> set[str]:
    """The clocks that a Python or JavaScript file assigns to, outside its comments."""
    if name.endswith(".py"):
        code = _PYTHON_PROSE.sub("", source)
        modules = "|".join(["time", "timeit", *_PYTHON_ALIAS.findall(code)])
        return _assigned(code, rf"(?<!\.)(?:{modules})", _PYTHON_CLOCK)
    code = _JAVASCRIPT_PROSE.sub("", source)
    return {each for owner, clock in _JAVASCRIPT_CLOCKS for each in _assigned(code, owner, clock)}


def _assigned(code: str, owner: str, clock: str) -> set[str]:
    forms = (
        rf"\b({owner})(?: as \w+\))?\.({clock}) *=(?!=)",
        rf"""\b({owner})(?: as \w+\))?\[["']({clock})["']\] *=(?!=)""",
        rf"""\b(?:setattr|defineProperty)\(\s*({owner}),\s*["']({clock})["']""",
    )
    return {".".join(found) for form in forms for found in re.findall(form, code)}


def _text_of(root: Path, name: str) -> str:
    """A file that is missing, or too large to be written by hand, counts as empty."""
    try:
        return Folder(root).read(name, MIB).decode(errors="replace")
    except FileToolError:
        return ""
