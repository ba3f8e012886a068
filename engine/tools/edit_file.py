"""The `edit_file` tool."""

import asyncio
import difflib
import re
from typing import ClassVar

from pydantic import Field

from teamrace.engine.record import events
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext
from teamrace.verifiers.sandbox.files import FileToolError
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

MAX_FILE_BYTES = 4 * 1024 * 1024

_DRAFT = f"{STATE_FOLDER}/edit"


class EditFile(AgentTool):
    """Replace the text `old`, which must occur exactly once in the file, with `new`."""

    position: ClassVar[int] = 4

    path: str
    old: str = Field(min_length=1)
    new: str

    async def run(self, call: CallContext) -> str:
        """The edit goes to a draft first. Copying that can be repeated, and editing cannot."""
        folder = call.workspace.folder
        if not call.stored(events.ToolStarted):
            try:
                text = folder.read(self.path, MAX_FILE_BYTES).decode()
            except UnicodeDecodeError:
                raise BadCallError(f"{self.path} is not UTF-8 text. Use the shell.") from None
            edited = await asyncio.to_thread(apply_edit, text, self.old, self.new)
            folder.write(_DRAFT, edited.encode())
            await call.mark_started()
        folder.write(self.path, folder.read(_DRAFT, 2 * MAX_FILE_BYTES))
        return f"Edited {self.path}."


def apply_edit(text: str, old: str, new: str) -> str:
    """An exact match wins. Failing that, spaces at the ends of lines are ignored."""
    lines = re.split(r"\r?\n", old)
    exact = r"\r?\n".join(map(re.escape, lines))
    trimmed = [*(line.rstrip() for line in lines[:-1]), lines[-1]]
    loose = r"[ \t\r]*\n".join(map(re.escape, trimmed))
    for pattern in (exact, loose):
        matches = list(re.finditer(pattern, text)) if pattern else []
        if len(matches) == 1:
            start, end = matches[0].span()
            fitted = re.sub(r"\r?\n", _line_end_at(text, start), new)
            return text[:start] + fitted + text[end:]
        if matches:
            raise FileToolError(
                f"Nothing was changed: the old text occurs {len(matches)} times. "
                "Give `old` as whole lines, with enough of them to occur once. "
                "To change much of a file, write all of it with write_file."
            )
    raise FileToolError(
        f"Nothing was changed: the old text is not there. The nearest is:\n{_nearest(text, old)}"
    )


def _line_end_at(text: str, position: int) -> str:
    """How the line at this position ends. For a last line with no end, how the one before does."""
    end = text.find("\n", position)
    if end < 0:
        end = text.rfind("\n")
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    offset, anchor = max(enumerate(wanted), key=lambda pair: len(pair[1].strip()))
    heads = [line.strip()[:200] for line in lines[:5000]]  # difflib is quadratic.
    closest = difflib.get_close_matches(anchor.strip()[:200], heads, n=1, cutoff=0)[0]
    first = max(0, heads.index(closest) - offset)
    return "\n".join(lines[first : first + len(wanted)])
