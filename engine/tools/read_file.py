"""The `read_file` tool."""

import asyncio
import io
from typing import ClassVar

from pydantic import Field

from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext
from teamrace.engine.units import counted
from teamrace.verifiers.sandbox.files import Folder, TooLargeError

MAX_READ_BYTES = 8 * 1024 * 1024
_SMALL_BYTES = 64 * 1024


class ReadFile(AgentTool):
    """Read a text file in your folder, or some of its lines."""

    position: ClassVar[int] = 2

    path: str
    first_line: int = Field(default=1, ge=0)
    lines: int | None = Field(default=None, ge=0)

    async def run(self, call: CallContext) -> str:
        try:
            data = await _read(call.workspace.folder, self.path)
        except TooLargeError as error:
            raise BadCallError(f"{error} Use head, tail or grep in the shell.") from None
        text = data.decode(errors="replace")
        skipped = max(0, self.first_line - 1)
        if not skipped and not self.lines:
            return text or "The file is empty."
        lines = io.StringIO(text, newline="\n").readlines()  # As in grep, only "\n" ends a line.
        part = "".join(lines[skipped:][: self.lines or None])
        return part or f"The file has only {counted(len(lines), 'line')}."


async def _read(folder: Folder, path: str) -> bytes:
    """A small file is read sooner than a thread could be woken for it."""
    try:
        return folder.read(path, _SMALL_BYTES)
    except TooLargeError:
        return await asyncio.to_thread(folder.read, path, MAX_READ_BYTES)
