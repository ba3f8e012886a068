"""Have supervisors started, by a `fork_server` that lives as long as this process."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from teamrace.verifiers.common.text import last_line

_SERVE = "from sandbox import fork_server; fork_server.main()"


def bare_python(code: str) -> list[str]:
    """The command for a Python that can import the folder `sandbox`, and no installed package."""
    finding = "import sys; sys.path.append(sys.argv[1])"
    verifiers = Path(__file__).resolve().parents[1]
    return [sys.executable, "-I", "-S", "-c", f"{finding}\n{code}", str(verifiers)]


class _Server:
    def __init__(self, code: str) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                bare_python(code),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={"PATH": "/usr/bin:/bin"},
                start_new_session=True,
            )

    def take(self, files: Mapping[int, int]) -> bool:
        """It waits for a receipt, since macOS can lose a file that is closed on its way."""
        if self._process.poll() is not None:
            return False  # Writing to it would end a program that does not ignore SIGPIPE.
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._line, [bytes(list(files))], list(files.values()))
            return bool(self._line.recv(1))
        return False

    def end(self) -> str:
        """Return the last line that it printed. Supervisors that are running go on."""
        self._line.close()
        self._process.kill()
        _, errors = self._process.communicate()
        return last_line(errors.decode(errors="replace"))

    def leave_to_parent(self) -> None:
        """In a forked copy of this process, close the copies of the server's files."""
        self._line.close()
        assert self._process.stderr
        self._process.stderr.close()
        self._process.poll()  # It finds no such child, and so stops waiting for one.


class ForkClient:
    def __init__(self, code: str = _SERVE) -> None:
        self._code = code
        self._lock = threading.Lock()
        self._server: _Server | None = None
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self._start_afresh)

    def start_supervisor(self, files: Mapping[int, int]) -> None:
        """`files` are ours, by the numbers that it gets them under. It is no child of ours."""
        with self._lock:
            if self._server and self._server.take(files):
                return
            self.close()  # If there was one, someone has killed it.
            self._server = _Server(self._code)
            if not self._server.take(files):
                raise OSError(f"the sandbox's supervisor could not be started: {self.close()}")

    def close(self) -> str:
        """End the server, and return the last line that it printed."""
        server = self._server
        self._server = None
        return server.end() if server else ""

    def _start_afresh(self) -> None:
        if self._server:
            self._server.leave_to_parent()
        self._server = None
        self._lock = threading.Lock()
