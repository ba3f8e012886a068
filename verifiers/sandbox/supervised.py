"""The engine's side of one command's supervisor."""

import asyncio
import contextlib
import marshal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from teamrace.verifiers.sandbox.limits import MIB, LimitName, Limits
from teamrace.verifiers.sandbox.machine_pool import Claim
from teamrace.verifiers.sandbox.order import Order

SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-c"),
    "import sys; sys.path.append(sys.argv[1]); import sandbox.supervisor as s; s.main()",
    str(Path(__file__).resolve().parents[1]),
)
"""It is imported rather than run as a script, so that Python need not compile it each time."""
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
    order: Order, folder: Path, limits: Limits, claim: Claim, *, apart: bool
) -> CommandResult:
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    with contextlib.closing(writer):
        line = _Line(reader, writer, claim)
        most = limits.output_mb * MIB
        data = marshal.dumps(dict(order))
        inherited = [order["ruleset"], order["terminal"], order["channel"]]
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *SUPERVISOR,
                stdin=theirs.fileno(),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE if apart else asyncio.subprocess.STDOUT,
                cwd=folder,
                env={"PATH": "/usr/bin:/bin"},
                pass_fds=[descriptor for descriptor in inherited if descriptor is not None],
                start_new_session=True,
            )
        pipes = (_read(pipe, most, line) for pipe in (process.stdout, process.stderr))
        ending = asyncio.gather(line.report(), next(pipes), next(pipes), process.wait())
        try:
            line.say(len(data).to_bytes(4) + data)
            claim.attach(line)
            await asyncio.shield(ending)
        finally:
            line.stop()
            report, stdout, stderr, _ = await ending
    if not report:
        reason = (stderr or stdout)[-500:].decode(errors="replace").strip().rpartition("\n")[2]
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


async def _read(pipe: asyncio.StreamReader | None, most: int, line: _Line) -> bytes:
    kept = bytearray()
    while pipe and (chunk := await pipe.read(MIB)):
        kept += chunk[: most + 1 - len(kept)]
        if len(kept) > most:
            line.stop()
    return bytes(kept)
