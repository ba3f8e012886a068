"""Codex's `apply_patch` tool.

Codex's prompt orders a model to use it, but Codex offers it only to models that it knows. It does
take the same patch as a shell command, so the gateway offers the tool and sends that command.
"""

import hashlib

from teamrace.engine.models.protocol import Tool, ToolCall

_BEGINNING = "*** Begin Patch"

APPLY_PATCH = Tool(
    name="apply_patch",
    description=(
        'Edit files. `command` is ["apply_patch", PATCH]. PATCH starts with the line '
        f'"{_BEGINNING}" and ends with "*** End Patch". Each file starts with '
        '"*** Add File: PATH", "*** Delete File: PATH" or "*** Update File: PATH". In an update, '
        'a change starts with "@@", and its lines start with a space, "-" or "+". All lines of a '
        'new file start with "+".'
    ),
    parameters={
        "type": "object",
        "properties": {"command": {"type": "array", "items": {"type": "string"}}},
        "required": ["command"],
    },
)


def as_command(call: ToolCall) -> ToolCall:
    """Models give the patch under several names. With none, Codex says what a patch must be."""
    values = [
        item
        for value in call.arguments.values()
        for item in (value if isinstance(value, list) else [value])
    ]
    patch = next((item for item in values if isinstance(item, str) and _BEGINNING in item), "")
    # No line of the patch can be its own digest, so none of it reaches the shell as a command.
    end = f"END_{hashlib.sha256(patch.encode()).hexdigest()[:16]}"
    command = f"apply_patch <<'{end}'\n{patch.strip()}\n{end}"
    return ToolCall(id=call.id, name="exec_command", arguments={"cmd": command})
