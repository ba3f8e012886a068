"""The ways that macOS takes, as far as Linux can take them too. Seatbelt itself does not run."""

import contextlib
import io
import os
from pathlib import Path

import psutil
import pytest

from teamrace.verifiers.sandbox import process_tree, seatbelt, supervised
from teamrace.verifiers.sandbox.access import Access, readable_except
from teamrace.verifiers.sandbox.fork_client import ForkClient
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.meter import IDLE_LOOK_SECONDS
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.sandbox.task_python import venv_needs

WITH_PS = """import os
from sandbox import process_tree
process_tree.NEEDS_PS = True
from sandbox import fork_server, supervisor
supervisor.LINUX = False
popen = os.popen
os.popen = lambda command: popen("echo >> looks; " + command)
fork_server.main()
"""
MAC_S_PS = """502
    1     0  13360 Ss     4:12.31
  500   400   9120 Ss     0:00.02
  501   500   2048 SN     0:00.01
  502   500   1200 R      0:00.00
  503   501 102400 RN    61:02.50
  504   501      0 ZN     0:00.00
  600     1  51200 S      9:00.00
"""


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a command under a supervisor that has no /proc, and that inherits no orphans."""
    with contextlib.closing(ForkClient(WITH_PS)) as forks:
        monkeypatch.setattr(supervised, "FORKS", forks)
        yield lambda line: Sandbox(confined=False).run(["bash", "-c", line], tmp_path, Limits())


async def test_the_supervisor_sleeps_between_two_runs_of_ps(run, tmp_path):
    result = await run("sleep 0.8")
    assert result.ok
    at_the_end = 5
    looks = len((tmp_path / "looks").read_text())
    assert 0 < looks <= result.seconds / IDLE_LOOK_SECONDS + at_the_end


async def test_an_orphan_in_a_group_of_its_own_ends_with_the_command(run):
    result = await run("set -m; sleep 600 > /dev/null 2>&1 & echo $!")
    orphan = int(result.output.split()[0])
    assert not psutil.pid_exists(orphan) or psutil.Process(orphan).status() == psutil.STATUS_ZOMBIE


def test_a_mac_s_list_of_processes_is_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(process_tree, "NEEDS_PS", True)
        patch.setattr(process_tree, "_cpu_of_ended", lambda: 0)
        patch.setattr(os, "popen", lambda command: io.StringIO(MAC_S_PS))
        patch.setattr(os, "getpid", lambda: 500)
        patch.setattr(os, "getsid", lambda pid: 500 if 500 <= pid < 600 else pid)
        tree = process_tree.Tree()
    assert tree.memory == {501: 2 << 20, 503: 100 << 20}
    assert tree.runnable == 1
    assert tree.cpu == pytest.approx(3662.51)


def test_the_program_that_a_framework_s_python_starts_is_readable(tmp_path):
    base = tmp_path / "Python.framework/Versions/3.12"
    real = base / "Resources/Python.app/Contents/MacOS/Python"
    for file in (real, base / "bin/python3.12"):
        file.parent.mkdir(parents=True)
        file.touch()
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/python").symlink_to(base / "bin/python3.12")
    readable = readable_except(venv_needs(tmp_path / "venv"), []).readable
    assert any(map(real.is_relative_to, readable))


def test_a_shell_may_control_its_own_terminal_and_no_other():
    outer, inner = os.openpty()
    name = os.ttyname(inner)
    *words, profile = seatbelt.wrapper(Access(writable=(Path("/agent"),)), terminal=inner)
    os.close(outer)
    os.close(inner)
    paths = dict(word.split("=") for word in words if "=" in word)
    rules = [rule for rule in profile.splitlines() if "file-ioctl" in rule]
    assert [paths[rule.split('"')[1]] for rule in rules] == [name, "/dev/tty"]
    assert profile.count("(") == profile.count(")")
