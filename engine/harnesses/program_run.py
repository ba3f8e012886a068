"""One start of an outside program, in its agent's sandbox, until it ends."""

import asyncio
import contextlib
import json
import shlex
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.harnesses import team_commands
from teamrace.engine.harnesses.gateway import Gateway
from teamrace.engine.harnesses.programs import Invocation, Program, Start
from teamrace.engine.harnesses.wire_formats import MODEL
from teamrace.engine.task_groups import background
from teamrace.engine.teams.member import Workspace
from teamrace.verifiers.sandbox.runner import CHANNEL, STATE_FOLDER, Descriptors
from teamrace.verifiers.sandbox.supervised import CommandResult

PRIVATE_PORT = 47800
"""The same for every agent, since each has a loopback of its own."""
OWN_MEMORY_MB, OWN_PROCESSES = 1024, 16
"""What the program itself gets, beyond the task's limits for its commands."""
_SCRIPT = Path(__file__).with_name("in_sandbox.py")
_KEPT_OUTPUT, _LONGEST_LINE, _SETTLE_SECONDS = 600, 1 << 24, 0.3
_PI_IS_BUSY = {"agent_start": True, "compaction_start": True, "agent_end": False}
_PI_IS_BUSY |= {"compaction_end": False}


@dataclass
class ProgramRun:
    program: Program
    workspace: Workspace
    gateway: Gateway
    next_message: Callable[[], Awaitable[str]]
    """For a program that stays up when its model stops calling tools."""
    last_output: str = ""

    async def run(self, context: int, message: str, *, goes_on: bool) -> CommandResult:
        sandbox, limits = self.workspace.sandbox, self.workspace.task.manifest.limits
        port = PRIVATE_PORT if sandbox.isolated else _free_port()
        start = Start(f"http://127.0.0.1:{port}/v1", context, message, goes_on)
        invocation = await asyncio.to_thread(self._set_up, start, port)
        room = {
            "seconds": 1e9,
            "memory_mb": limits.memory_mb + OWN_MEMORY_MB,
            "processes": limits.processes + OWN_PROCESSES,
        }
        variables = {
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), start.url),
            "OPENAI_API_KEY": self.gateway.key,
            "OPENAI_MODEL": MODEL,
            **invocation.variables,
        }
        paths = invocation.readable, invocation.secrets
        sandbox = await asyncio.to_thread(sandbox.with_grants, variables, *paths)
        ours, theirs = socket.socketpair()
        launch = [*self._python, "-c", _SCRIPT.read_text(), "launch", str(CHANNEL)]
        launch += [str(port), "reads" if self.program.speaks_rpc else "", *invocation.command]
        with ours, theirs:
            async with background(self._attend(ours, message)):
                result = await sandbox.for_job().run(
                    launch,
                    self.workspace.folder.root,
                    limits.model_copy(update=room),
                    descriptors=Descriptors(channel=theirs.fileno()),
                )
        self.last_output = (self.last_output + result.output)[-_KEPT_OUTPUT:].strip()
        return result

    @property
    def _python(self) -> list[str]:
        return [str(self.workspace.sandbox.grants.python.folder / "bin/python"), "-I", "-S"]

    def _set_up(self, start: Start, port: int) -> Invocation:
        """Its home is the agent's own, so none of the user's settings or logins are there."""
        invocation, folder = self.program.invocation(start), self.workspace.folder
        files = {
            "bin/team.py": _SCRIPT.read_text(),
            "bin/gateway.json": json.dumps({"port": port, "key": self.gateway.key}),
        }
        script = self.workspace.sandbox.path_of(folder.root) / STATE_FOLDER / "bin/team.py"
        for name in team_commands.NAMES:
            words = shlex.join([*self._python, str(script), name])
            files[f"bin/{name}"] = f'#!/bin/sh\nexec {words} "$@"\n'
        for name, text in {**files, **invocation.home_files}.items():
            folder.write(f"{STATE_FOLDER}/{name}", text.encode(), executable=text.startswith("#!"))
        return invocation

    async def _attend(self, channel: socket.socket, message: str) -> None:
        """Serve the socket that the program's launcher sends, and follow its output."""
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(channel, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(channel)
        with socket.socket(fileno=socket.recv_fds(channel, 1, 1)[1][0]) as listener:
            reader, writer = await asyncio.open_connection(sock=channel.dup(), limit=_LONGEST_LINE)
            with contextlib.closing(writer):
                async with background(self.gateway.serve(listener)):
                    if self.program.speaks_rpc:
                        await self._direct_pi(reader, writer, message)
                    while data := await reader.read(1 << 16):
                        self._keep(data)
                    await asyncio.Future()

    async def _direct_pi(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, message: str
    ) -> None:
        """Send a message whenever pi falls idle. It may go on by itself after it compacts."""
        while True:
            writer.write(json.dumps({"type": "prompt", "message": message}).encode() + b"\n")
            is_busy = True
            with contextlib.suppress(TimeoutError):
                while True:
                    line = await asyncio.wait_for(
                        _line(reader), None if is_busy else _SETTLE_SECONDS
                    )
                    self._keep(line)
                    kind = line[:40].decode(errors="replace").split('"')[3:4]
                    is_busy = _PI_IS_BUSY.get("".join(kind), is_busy)
                    if line.startswith(b'{"type":"response"') and b'"success":false' in line:
                        is_busy = False
            message = await self.next_message()

    def _keep(self, data: bytes) -> None:
        self.last_output += data[-_KEPT_OUTPUT:].decode(errors="replace")
        self.last_output = self.last_output[-_KEPT_OUTPUT:]


async def _line(reader: asyncio.StreamReader) -> bytes:
    """The next line. One that is too long is dropped, and after the last it waits for ever."""
    try:
        return await reader.readline() or await asyncio.Future[bytes]()
    except ValueError:
        return b""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
