"""`submit`, `submissions` and `forum` as shell commands, on the same classes as our own tools."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

from teamrace.engine.models.formats.call_values import call_from_json
from teamrace.engine.models.protocol import ToolCall
from teamrace.engine.tools.toolbox import Toolbox

NAMES = ("submit", "submissions", "forum")
SOLO_TOOLS = ("submit", "submissions")
TEAM_TOOLS = (*SOLO_TOOLS, "forum_post", "forum_list", "forum_read")

_USAGE = """Use one of:
  submit PATH
  submissions [ID]
  echo BODY | forum post TITLE [FILE...] [--submission ID|best]
  forum list
  forum read ID"""


class TeamCommands:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._one_at_a_time = asyncio.Lock()
        self._unseen: list[str] = []
        self._is_awaited = False

    async def run(self, order: Any, is_abandoned: Callable[[], bool]) -> tuple[bool, str]:
        """`order` is what `in_sandbox.py` sent, and may be anything."""
        if not (call := _call_of(order)):
            return False, _USAGE
        if call.name not in self._toolbox.names:
            return False, "You have no teammates, and so no forum."
        async with self._one_at_a_time:
            result = await self._toolbox.call(call, ())
            if self._is_awaited or is_abandoned():
                self._unseen.append(f"[{call.name.replace('_', ' ')} has now ended: {result.text}]")
            return result.ok, result.text

    async def late_results(self) -> list[str]:
        """Wait for the commands under way, and return the results that the program has not seen.

        Codex stops waiting for a command after ten seconds, and asking again would cost turns.
        """
        self._is_awaited = True
        async with self._one_at_a_time:
            late, self._unseen, self._is_awaited = self._unseen, [], False
        return late


def _call_of(order: Any) -> ToolCall | None:
    match order:
        case {"words": list(words), "folder": str(folder), "body": str(body)}:
            words = [str(word) for word in words]
        case _:
            return None
    arguments: dict[str, Any] = {}
    if words[:2] == ["forum", "post"] and "--submission" in words[:-1]:
        at = words.index("--submission")
        arguments["submission"], words = words[at + 1], words[:at] + words[at + 2 :]
    match words:
        case [*_, "--help" | "-h"]:
            return None
        case ["submit", path]:
            name, arguments = "submit", {"path": os.path.join(folder, path)}
        case ["submissions", *number] if len(number) < 2:
            name, arguments = "submissions", {"id": number[0] if number else None}
        case ["forum", "list"]:
            name = "forum_list"
        case ["forum", "read", number]:
            name, arguments = "forum_read", {"id": number}
        case ["forum", "post", title, *files]:
            paths = [os.path.join(folder, file) for file in files]
            name, arguments = (
                "forum_post",
                arguments | {"title": title, "body": body, "files": paths},
            )
        case _:
            return None
    return call_from_json("command", name, arguments)
