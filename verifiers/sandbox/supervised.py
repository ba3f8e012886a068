"""The engine's side of one command's supervisor."""

import asyncio
import contextlib
import io
import marshal
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from teamrace.verifiers.common.text import last_line
from teamrace.verifiers.sandbox.fork_client import ForkClient
from teamrace.verifiers.sandbox.limits import MIB, LimitName, Limits
from teamrace.verifiers.sandbox.machine_pool import Claim
from teamrace.verifiers.sandbox.order import Order

FORKS = ForkClient()
_FAULTS = {
    "machine-disk": "the machine's disk is nearly full",
    "machine-memory": "the machine ran short of memory",
}


@dataclass(frozen=True)
class CommandResult:
    stdout: bytes
    """With stderr among it, unless the two were kept apart."""
    stderr: bytes
    exit_code: int
    seconds: float
    limit: LimitName | None = None
    """The limit that ended the command."""
    stopped_at: str | None = None
    """That limit in words, with its size."""
    machine_fault: str = ""
    """Why it failed through no fault of its own, in words."""
    cpu_seconds: float = 0
    peak_memory: int = 0
    disk_used: int = 0
    was_interrupted: bool = False
    """Whether `seconds` includes a time when the machine slept or all was stopped."""

    @property
    def output(self) -> str:
        return (self.stderr + self.stdout).decode(errors="replace")

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not (self.stopped_at or self.machine_fault)

    @property
    def ending(self) -> str:
        if self.machine_fault:
            return f"failed because {self.machine_fault}"
        if self.stopped_at:
            return f"was stopped at {self.stopped_at}"
        return f"exited with code {self.exit_code}"


class _Line:
    """The socket to a supervisor. The pool steers the command through it."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, claim: Claim
    ) -> None:
        self._reader, self._writer, self._claim = reader, writer, claim
        self._unanswered = 0
        self._settled = asyncio.Event()
        self._ended = False

    def say(self, data: bytes) -> None:
        if not self._ended and not self._writer.is_closing():
            self._writer.write(data)
            self._unanswered += data in (b"h", b"f")

    async def settled(self) -> None:
        while self._unanswered and not self._ended:
            self._settled.clear()
            await self._settled.wait()

    def stop(self) -> None:
        self._ended = True
        self._settled.set()
        with contextlib.suppress(OSError):
            self._writer.write_eof()

    async def report(self) -> list[str]:
        """Follow the supervisor's lines, and return the words of its last."""
        try:
            while line := await self._reader.readline():
                match line.decode().removesuffix("\n").split(" "):
                    case ["done"]:
                        self._unanswered -= 1
                        self._settled.set()
                    case ["using", cpu, demand, memory]:
                        self._claim.note(float(cpu), float(demand), int(memory) * MIB)
                    case ["ended", *words]:
                        self._claim.note(float(words[2]), 0, 0)
                        return words
        except ConnectionError:
            pass
        finally:
            self.stop()
        return []


async def supervise(
    order: Order, limits: Limits, claim: Claim, files: Mapping[int, int], *, apart: bool
) -> CommandResult:
    """The supervisor also gets `files`, each under the number that is its key."""
    most = limits.output_mb * MIB
    data = marshal.dumps(dict(order))
    with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
        our_end, their_end = socket.socketpair()
        theirs.enter_context(their_end)
        reader, writer = await asyncio.open_unix_connection(sock=our_end)
        ours.callback(writer.close)
        line = _Line(reader, writer, claim)
        output, to_output = await _open_pipe(ours, theirs)
        errors, to_errors = await _open_pipe(ours, theirs) if apart else (None, to_output)
        FORKS.start_supervisor({0: their_end.fileno(), 1: to_output, 2: to_errors, **files})
        theirs.close()
        ending = asyncio.gather(line.report(), _read(output, most, line), _read(errors, most, line))
        try:
            line.say(len(data).to_bytes(4) + data)
            claim.attach(line)
            await asyncio.shield(ending)
        finally:
            line.stop()
            report, stdout, stderr = await ending
    if not report:
        reason = last_line((stderr or stdout)[-500:].decode(errors="replace"))
        raise OSError(f"the sandbox's supervisor failed: {reason}")
    code, seconds, cpu, peak, disk_used, interrupted, limit = report
    limit = "machine-memory" if claim.is_evicted and limit == "cancelled" else limit
    limit = "output" if max(len(stdout), len(stderr)) > most else limit
    reached = next((name for name in get_args(LimitName) if name == limit), None)
    return CommandResult(
        stdout[:most],
        stderr[:most],
        int(code),
        float(seconds),
        limit=reached,
        stopped_at=limits.describe(reached) if reached else None,
        machine_fault=_FAULTS.get(limit, ""),
        cpu_seconds=float(cpu),
        peak_memory=int(peak),
        disk_used=int(disk_used),
        was_interrupted=interrupted == "1",
    )


async def _open_pipe(
    ours: contextlib.ExitStack, theirs: contextlib.ExitStack
) -> tuple[asyncio.StreamReader, int]:
    """Return the end to read and the end to write. Each is closed with its own stack."""
    reading, writing = os.pipe()
    theirs.callback(os.close, writing)
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), io.FileIO(reading)
    )
    ours.callback(transport.close)
    return reader, writing


async def _read(pipe: asyncio.StreamReader | None, most: int, line: _Line) -> bytes:
    kept = bytearray()
    while pipe and (chunk := await pipe.read(MIB)):
        kept += chunk[: most + 1 - len(kept)]
        if len(kept) > most:
            line.stop()
    return bytes(kept)
