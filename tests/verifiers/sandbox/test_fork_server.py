"""The process from which supervisors are forked."""

import asyncio
import contextlib
import socket
import subprocess
import sys

import psutil
import pytest

from support.processes import fork_server
from support.scripted import until
from teamrace.verifiers.sandbox import supervised
from teamrace.verifiers.sandbox.fork_client import ForkClient
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import CHANNEL, Descriptors, Sandbox

ECHOING = """import asyncio, os, pathlib, signal, sys, time, psutil
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Sandbox
def echo(word):
    running = Sandbox().run(["echo", word], pathlib.Path.cwd(), Limits())
    print(asyncio.run(running).output, end="", flush=True)
echo("before")
"""
FORKING = """if not os.fork():
    os.closerange(3, 256)
    echo("child")
    sys.exit()
os.wait()
echo("after")
"""
LOSING_ITS_SERVER = """signal.signal(signal.SIGPIPE, signal.SIG_DFL)
(server,) = psutil.Process().children()
while server.children():
    time.sleep(0.01)
server.kill()
os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
echo("after")
"""


def bash(line, folder, *, confined=True, **options):
    return Sandbox(confined=confined).run(["bash", "-c", line], folder, Limits(), **options)


async def test_a_killed_server_is_replaced_and_its_commands_go_on(tmp_path):
    waiting = "touch started; until [ -e go ]; do sleep 0.01; done; echo went on"
    earlier = asyncio.create_task(bash(waiting, tmp_path))
    await until((tmp_path / "started").exists)
    fork_server().kill()
    assert (await bash("touch go", tmp_path)).ok
    assert (await earlier).output == "went on\n"


@pytest.mark.parametrize("confined", [True, False])
async def test_a_command_has_only_the_files_that_it_is_given(tmp_path, confined):
    listing = "for n in {0..30}; do if { : >&$n; } 2> /dev/null; then echo $n; fi; done"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        descriptors = Descriptors(channel=theirs.fileno())
        line = f"echo hello >&{CHANNEL}"
        assert (await bash(line, tmp_path, confined=confined, descriptors=descriptors)).ok
        assert ours.recv(99) == b"hello\n"
    found = (await bash(listing, tmp_path, confined=confined)).output.split()
    assert set(found) - {"10"} == {"0", "1", "2"}  # bash parks its stderr at 10 meanwhile.


async def test_commands_leave_no_open_file_and_no_process(tmp_path):
    await bash("true", tmp_path)
    processes = psutil.Process(), fork_server()
    await until(lambda: not fork_server().children())
    before = [process.num_fds() for process in processes]
    await asyncio.gather(*(bash("true", tmp_path, apart=True) for _ in range(10)))
    await until(lambda: not fork_server().children())
    for process, count in zip(processes, before, strict=True):
        assert process.num_fds() <= count


async def test_a_server_that_cannot_start_says_why(tmp_path, monkeypatch):
    with contextlib.closing(ForkClient("import missing_module")) as forks:
        monkeypatch.setattr(supervised, "FORKS", forks)
        with pytest.raises(OSError, match="No module named 'missing_module'"):
            await bash("true", tmp_path)


async def test_a_supervisor_that_cannot_enter_its_folder_says_why(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(OSError, match=f"Not a directory.*{file}"):
        await bash("true", file, confined=False)


def printed_by(ending, folder):
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", ECHOING + ending]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.stderr == ""
    return result.stdout


def test_a_program_that_forks_runs_commands_on_both_sides_and_ends(tmp_path):
    assert printed_by(FORKING, tmp_path) == "before\nchild\nafter\n"


def test_a_program_that_a_broken_pipe_would_end_outlives_its_server(tmp_path):
    assert printed_by(LOSING_ITS_SERVER, tmp_path) == "before\nafter\n"
