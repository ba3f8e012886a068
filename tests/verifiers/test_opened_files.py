import os
import py_compile

import pytest

from teamrace.verifiers.opened_files import Opened, by_access_times, watching
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox

FILES = {"bench.py", "lib/work.py", "lib/idle.py", "data/ü.txt"}


@pytest.fixture
def folder(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x = 1\n")
    return tmp_path


async def test_it_sees_what_a_sandboxed_command_opens_and_not_what_it_lists_or_makes(folder):
    (folder / "link").symlink_to("data/ü.txt")
    with watching(folder) as opened:
        command = ["bash", "-c", "ls -lR; cat bench.py link > made"]
        assert (await Sandbox().run(command, folder, Limits())).ok
    assert opened == Opened({"bench.py", "data/ü.txt"})


def test_cached_bytecode_counts_as_its_source(folder):
    cached = py_compile.compile(str(folder / "lib/work.py"))
    with watching(folder) as opened, open(cached, "rb") as file:
        file.read()
    assert {name for name in opened.files if name.endswith(".py")} == {"lib/work.py"}


def test_more_openings_than_the_queue_holds_lose_nothing_silently(folder):
    with watching(folder) as opened:
        for name in ["bench.py", "lib/work.py"] * 10_000 + ["lib/idle.py"]:
            os.close(os.open(folder / name, os.O_RDONLY))
    assert "lib/idle.py" in opened.files or not opened.is_complete


def test_access_times_show_a_reading_or_admit_that_they_cannot(folder):
    changed = (folder / "bench.py").stat().st_mtime_ns
    with by_access_times(folder, FILES, opened := Opened()):
        (folder / "bench.py").read_text()
    assert opened in (Opened({"bench.py"}), Opened(set(), is_complete=False))
    assert (folder / "bench.py").stat().st_mtime_ns == changed
