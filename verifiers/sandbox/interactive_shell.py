"""An interactive shell in the sandbox.

It gets a terminal of its own, since a program that holds the user's could type into it.
"""

import asyncio
import contextlib
import os
import signal
import termios
import tty
from pathlib import Path

from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import Descriptors, Sandbox

_DAY = 86_400


async def run_shell(sandbox: Sandbox, folder: Path, limits: Limits, prompt: str) -> None:
    """On this process's terminal. It reads no start-up file, since the agent could write one."""
    outer, inner = os.openpty()
    loop, settings = asyncio.get_running_loop(), termios.tcgetattr(0)
    command = ["env", f"PS1={prompt}", f"TERM={os.environ.get('TERM', 'dumb')}", "HISTFILE="]
    command += ["INPUTRC=/dev/null", "bash", "--norc", "--noprofile", "-i"]

    def resize() -> None:
        termios.tcsetwinsize(outer, termios.tcgetwinsize(0))

    def relay(source: int, target: int) -> None:
        with contextlib.suppress(OSError):
            data = os.read(source, 65_536)
            while data:
                data = data[os.write(target, data) :]

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, outer)
        stack.callback(os.close, inner)
        stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, settings)
        resize()
        tty.setraw(0)
        loop.add_signal_handler(signal.SIGWINCH, resize)
        for source, target in ((0, outer), (outer, 1)):
            loop.add_reader(source, relay, source, target)
            stack.callback(loop.remove_reader, source)
        await sandbox.run(
            command,
            folder,
            limits.model_copy(update={"seconds": _DAY}),
            descriptors=Descriptors(terminal=inner),
        )
