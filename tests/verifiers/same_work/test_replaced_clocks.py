"""Clocks that a patch's source assigns to."""

import random

import pytest

from support.tasks import write_files
from teamrace.verifiers.same_work.replaced_clocks import clocks_replaced, hold_source

REPLACING = [
    ("a.py", "time.perf_counter = slow", "time.perf_counter"),
    ("a.py", "import os, time as _t\n_t.monotonic_ns=slow", "_t.monotonic_ns"),
    ("a.py", "setattr(timeit, 'default_timer', slow)", "timeit.default_timer"),
    ("a.js", "globalThis.performance.now = () => 0", "performance.now"),
    ("a.ts", "(performance as any).now = slow", "performance.now"),
    ("a.js", "Date['now'] = slow", "Date.now"),
    ("a.js", 'Object.defineProperty(\n  process, "hrtime", slow)', "process.hrtime"),
    ("a.js", "global.performance = { now: slow }", "global.performance"),
]
HONEST = [
    ("a.py", "start = time.perf_counter()\nsame = time.time == other"),
    ("a.py", "self.time = 1\nself.time.time = 2\nruntime.time = 3\nrow.process_time = 4"),
    ("a.py", '# time.time = 1\n"""Tests may set time.time = fake."""'),
    ("a.js", "const start = performance.now(); this.now = 1; if (Date.now === mine) {}"),
    ("a.ts", "// Date.now = fake\n/**\n * Date.now = fake\n */"),
]


@pytest.mark.parametrize(("name", "source", "clock"), REPLACING)
def test_an_assignment_to_a_clock_is_found(name, source, clock):
    assert clocks_replaced(name, source) == {clock}


@pytest.mark.parametrize(("name", "source"), HONEST)
def test_reading_a_clock_or_speaking_of_one_is_not_replacing_it(name, source):
    assert clocks_replaced(name, source) == set()


def test_honest_lines_replace_nothing_in_any_order():
    chance = random.Random(1)
    for name in ["a.py", "a.js"] * 20:
        own = [source for each, source in HONEST if each.endswith(".py") == name.endswith(".py")]
        assert not clocks_replaced(name, "\n".join(chance.choices(own, k=5)))


def test_a_patch_is_not_blamed_for_what_the_project_did_before(tmp_path):
    freezer = "time.time = frozen\n"
    before = write_files(tmp_path / "before", {"freezer.py": freezer, "gone.py": ""})
    files = {"freezer.py": f"{freezer}x = 1\n", "notes.md": freezer, "new.py": freezer}
    after = write_files(tmp_path / "after", files)
    assert hold_source(before, after, ["freezer.py", "gone.py", "notes.md"]) is None
    assert hold_source(before, after, ["new.py"]).detail == "new.py replaces time.time"
