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

_SERVE = "from sandbox import fork_server; fork_server.main()"


def bare_python(code: str) -> list[str]:
    """The command for a Python that can import the folder `sandbox`, and no installed package."""
    finding = "import sys; sys.path.append(sys.argv[1])"
    verifiers = Path(__file__).resolve().parents[1]
    return [sys.executable, "-I", "-S", "-c", f"{finding}\n{code}", str(verifiers)]


class ForkClient:
    def __init__(self, code: str = _SERVE) -> None:
        self._command = bare_python(code)
        self._lock = threading.Lock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self.close)

    def start_supervisor(self, folder: Path, files: Mapping[int, int]) -> None:
        """`files` are ours, by the numbers that it gets them under. It is no child of ours."""
        opened = os.open(folder, os.O_DIRECTORY)
        try:
            with self._lock:
                try:
                    self._ask(opened, files)
                except ConnectionError:  # Someone has killed the server.
                    self._ask(opened, files)
        finally:
            os.close(opened)

    def close(self) -> str:
        """End the server, and return its last complaint. Supervisors that are running go on."""
        if not self._server:
            return ""
        process, line = self._server
        self._server = None
        line.close()
        process.kill()
        return process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _ask(self, folder: int, files: Mapping[int, int]) -> None:
        """It waits for the receipt, since macOS can lose a file that is closed on its way."""
        self._server = self._server or self._start_server()
        line = self._server[1]
        with contextlib.suppress(ConnectionError):
            socket.send_fds(line, [bytes(list(files))], [folder, *files.values()])
            if line.recv(1):
                return
        raise ConnectionError(f"the sandbox's supervisor could not be started: {self.close()}")

    def _start_server(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={"PATH": "/usr/bin:/bin"},
                start_new_session=True,
            )
        return process, ours
