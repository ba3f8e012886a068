"""Fork a supervisor for each command, which is far quicker than starting a Python for each.

Its stdin is a socket, and it ends when that closes. Each request brings open files, and for each
of them one byte: the number that the supervisor gets it under. No order passes through here, so
no command inherits a trace of another.
"""

import fcntl
import os
import signal
import socket
from typing import NoReturn

from . import supervisor

_MOST_FILES = 8


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then clears up ended supervisors.
    engine = socket.socket(fileno=0)
    while True:
        numbers, received, _, _ = socket.recv_fds(engine, _MOST_FILES, _MOST_FILES)
        if not numbers:
            return
        engine.send(b".")
        files = dict(zip(numbers, received, strict=True))
        try:
            is_child = not os.fork()
        except OSError as error:
            os.write(files[2], f"{error}\n".encode())
            is_child = False
        if is_child:
            engine.detach()
            _become_supervisor(files)
        for file in received:
            os.close(file)


def _become_supervisor(files: dict[int, int]) -> NoReturn:
    # All are first moved out of the way, since one may have the number that another is to get.
    moved = {}
    for number, file in files.items():
        moved[number] = fcntl.fcntl(file, fcntl.F_DUPFD, _MOST_FILES)
        os.close(file)
    for number, file in moved.items():
        os.dup2(file, number)
        os.close(file)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    supervisor.main()
