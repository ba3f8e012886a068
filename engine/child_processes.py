"""Processes that end when their owner does."""

import asyncio
import contextlib
import logging
import os
import sys
from collections import deque
from collections.abc import AsyncIterator

from teamrace.engine.task_groups import background

GRACE_SECONDS = 1


_MAX_LINE_BYTES = 1 << 28
_logger = logging.getLogger(__name__)


class Child:
    """A module run as a process that talks in lines. It must exit when its stdin closes."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self.process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._errors: deque[str] = deque(maxlen=200)  # A backtrace may follow the cause.
        self._errors_read = asyncio.Event()

    def send(self, line: str) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(f"{line}\n".encode())

    async def receive(self) -> bytes:
        """The next line, or nothing once the process has ended."""
        line = await self._stdout.readline()
        return line if line.endswith(b"\n") else b""

    @property
    def recent_errors(self) -> str:
        return "\n".join(self._errors)

    async def last_words(self) -> str:
        code = await self.process.wait()
        await self._errors_read.wait()
        ending = f"it was ended by signal {-code}" if code < 0 else f"it exited with code {code}"
        return f"{ending} ({self._errors[-1]})." if self._errors else f"{ending}."

    async def keep_errors(self) -> None:
        async for line in self._stderr:
            if text := line.decode(errors="replace").strip():
                self._errors.append(text)
                _logger.info("%s", text)
        self._errors_read.set()

    async def end(self) -> None:
        self._stdin.close()
        try:
            await asyncio.wait_for(self.process.wait(), GRACE_SECONDS)
        except TimeoutError:
            self.process.kill()
            await self.process.wait()


@contextlib.asynccontextmanager
async def child_process(module: str, **default_variables: str) -> AsyncIterator[Child]:
    """It gets its own session, so that Ctrl-C reaches only its owner, which ends it in order."""
    process = await asyncio.create_subprocess_exec(
        *python_module(module),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=default_variables | os.environ,
        start_new_session=True,
        limit=_MAX_LINE_BYTES,
    )
    child = Child(process)
    try:
        async with background(child.keep_errors()):
            yield child
    finally:
        await child.end()


def python_module(module: str) -> list[str]:
    """-P keeps files in the user's working folder from shadowing modules."""
    return [sys.executable, "-P", "-m", module]
