"""Real processes: the command line, and servers on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

TEAMRACE = str(Path(sys.executable).with_name("teamrace"))


def teamrace(*arguments, program=TEAMRACE, **options):
    result = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert "Traceback" not in result.stderr or "The scorer" in result.stderr, result.stderr
    return result


def need(program, how):
    """CI sets TEAMRACE_TEST_ALL, so that nothing is skipped there."""
    if not program:
        (pytest.fail if os.environ.get("TEAMRACE_TEST_ALL") else pytest.skip)(how)
    return program


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def started(command, **options):
    """A process that hears SIGHUP even under `nohup`, and is killed if it outlives the block."""

    def hear_hang_ups():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=hear_hang_ups, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def listening(command, port):
    def answers():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = subprocess.DEVNULL
    with started(command, stdout=quiet, stderr=quiet) as process:
        wait_until(answers)
        yield process


def fork_server():
    """The process from which this one's sandboxed commands are started."""
    (server,) = [p for p in psutil.Process().children() if "fork_server" in str(p.cmdline())]
    return server
