"""An outside program's request, in one form whichever API it came by."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from teamrace.engine.models.formats.call_values import call_from_json
from teamrace.engine.models.protocol import Tool, ToolCall
from teamrace.engine.record.events import RequestMark
from teamrace.verifiers.common.text import storable


@dataclass
class Said:
    role: str
    """One of user, assistant and tool."""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str = ""
    """The call that a tool's message answers."""


@dataclass
class Prompt:
    system: str = ""
    tools: list[Tool] = field(default_factory=list)
    messages: list[Said] = field(default_factory=list)
    max_tokens: int | None = None

    def add(self, role: str, content: Any, call_id: object = "") -> None:
        """Instructions that come later are given as the user's, since templates refuse them."""
        text = _text(content)
        if role in ("system", "developer") and not self.messages:
            self.system = f"{self.system}\n\n{text}".strip()
        elif role == "assistant":
            self._reply().text += text
        else:
            role = "tool" if role == "tool" else "user"
            self.messages.append(Said(role, text, call_id=storable(str(call_id))))

    def add_call(self, call_id: object, function: dict[str, Any]) -> None:
        name, arguments = function["name"], function.get("arguments") or {}
        self._reply().calls.append(call_from_json(storable(str(call_id)), name, arguments))

    def add_tool(self, function: dict[str, Any]) -> None:
        schema = call_from_json("", "schema", function.get("parameters") or {}).arguments
        self.tools.append(
            Tool(
                name=storable(function["name"]),
                description=storable(function.get("description") or ""),
                parameters={"type": "object", "properties": {}} | schema,
            )
        )

    def extends(self, earlier: RequestMark) -> bool:
        count = earlier.messages
        return len(self.messages) > count and mark_of(self.messages[:count]) == earlier

    def _reply(self) -> Said:
        if not self.messages or self.messages[-1].role != "assistant":
            self.messages.append(Said("assistant"))
        return self.messages[-1]


def mark_of(messages: Sequence[Said]) -> RequestMark:
    """Thinking and the ids of items are left out, since programs do not keep them steady."""
    plain = [(m.role, m.text, m.call_id, [(c.id, c.arguments) for c in m.calls]) for m in messages]
    digest = hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
    return RequestMark(messages=len(messages), digest=digest[:24])


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(_text(part.get("text", "[This part is not text.]")) for part in content)
    return storable(content or "")
