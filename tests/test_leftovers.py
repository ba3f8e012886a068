"""The tests' own guards: a test cannot hang, leave a process behind, or fill the memory."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support import mock_server
from support.leftovers import ending_leftovers
from support.processes import is_alive, wait_until

HANGS = """
import pathlib, subprocess
from conftest import no_leftovers

def test_waits_for_ever():
    with subprocess.Popen(["sleep", "9999"]) as child:
        pathlib.Path("pid").write_text(str(child.pid))
        child.wait()
"""


def test_a_process_that_left_its_parent_is_ended_and_an_earlier_one_is_not():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as earlier:
        with ending_leftovers():
            orphan = int(subprocess.check_output("setsid sleep 9999 >&- & echo $!", shell=True))
            wait_until(lambda: os.getsid(orphan) == orphan)
        wait_until(lambda: not is_alive(orphan))
        assert earlier.poll() is None


@pytest.mark.slow
def test_a_test_that_waits_for_ever_fails_and_loses_its_child(tmp_path):
    (tmp_path / "test_hangs.py").write_text(HANGS)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--timeout=5"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert "Failed: Timeout" in result.stdout
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_the_mock_server_keeps_only_so_much_and_still_answers(monkeypatch):
    monkeypatch.setattr(mock_server, "KEPT_BYTES", 2500)
    body = {"text": "x" * 1000}
    with mock_server.mock_server(lambda body: mock_server.stream()) as server:
        for _ in range(4):
            httpx.post(f"{server.url}/chat/completions", json=body).raise_for_status()
    assert server.bodies == [body, body, None, None]
