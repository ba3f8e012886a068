"""The engine's side of one command's supervisor."""

import asyncio
import contextlib
import marshal
import socket
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamrace.verifiers.sandbox.limits import MIB, Limits
from teamrace.verifiers.sandbox.quiet import Quiet

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


@dataclass(frozen=True)
class CommandResult:
    stdout: bytes
    """With stderr among it, unless the two were kept apart."""
    stderr: bytes
    exit_code: int
    seconds: float
    stopped_at: str | None = None
    """The limit that ended the command, in words."""

    @property
    def output(self) -> str:
        return (self.stderr + self.stdout).decode(errors="replace")

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.stopped_at

    @property
    def ending(self) -> str:
        if self.stopped_at:
            return f"was stopped at {self.stopped_at}"
        return f"exited with code {self.exit_code}"


class _Line:
    """The socket to a supervisor."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._still = asyncio.Event()
        self._ended = False

    def say(self, data: bytes) -> None:
        if not self._ended and not self._writer.is_closing():
            self._writer.write(data)

    def stop(self) -> None:
        self._ended = True
        with contextlib.suppress(OSError):
            self._writer.write_eof()

    async def report(self) -> str:
        heard = b""
        with contextlib.suppress(ConnectionError):
            while not heard.endswith(b"\n") and (data := await self._reader.read(1024)):
                heard += data
                self._still.set()  # Either it is held, or it has ended.
        self.stop()
        self._still.set()
        return heard.strip(b"!\n").decode()

    @contextlib.asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        try:
            if not self._ended:
                self._still.clear()
                self.say(b"!")
                await self._still.wait()
            yield
        finally:
            self.say(b".")


async def supervise(
    order: dict[str, Any], folder: Path, limits: Limits, quiet: Quiet, *, apart: bool
) -> CommandResult:
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    with contextlib.closing(writer):
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", _SUPERVISOR),
                stdin=theirs.fileno(),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE if apart else asyncio.subprocess.STDOUT,
                cwd=folder,
                env={"PATH": "/usr/bin:/bin"},
                pass_fds=[
                    order[key]
                    for key in ("ruleset", "terminal", "channel")
                    if order[key] is not None
                ],
                start_new_session=True,
            )
        line, most = _Line(reader, writer), limits.output_mb * MIB
        pipes = (_read(pipe, most, line) for pipe in (process.stdout, process.stderr))
        ending = asyncio.gather(line.report(), next(pipes), next(pipes), process.wait())
        try:
            await quiet.admit(line.hold)
            data = marshal.dumps(order)
            line.say(len(data).to_bytes(4) + data)
            await asyncio.shield(ending)
        finally:
            line.stop()
            report, stdout, stderr, _ = await ending
            quiet.holds.discard(line.hold)
    if not report:
        raise OSError(f"the sandbox's supervisor failed: {(stderr or stdout)[-500:]!r}")
    code, seconds, limit = report.split(" ")
    limit = "output" if max(len(stdout), len(stderr)) > most else limit
    stopped_at = limits.describe(limit) if limit else None
    return CommandResult(stdout[:most], stderr[:most], int(code), float(seconds), stopped_at)


async def _read(pipe: asyncio.StreamReader | None, most: int, line: _Line) -> bytes:
    kept = bytearray()
    while pipe and (chunk := await pipe.read(MIB)):
        kept += chunk[: most + 1 - len(kept)]
        if len(kept) > most:
            line.stop()
    return bytes(kept)
