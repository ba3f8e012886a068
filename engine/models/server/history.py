"""A conversation as the messages of the chat API."""

import json
from collections.abc import Sequence
from typing import Any

from teamrace.engine import prompts
from teamrace.engine.models.formats.call_styles import COMMON
from teamrace.engine.models.protocol import Brief, Exchange, Input, Reply

Message = dict[str, Any]


class History:
    def __init__(self, brief: Brief, earlier: Sequence[Exchange], *, plain: bool) -> None:
        """With `plain`, calls travel as text, since small models' templates lack tools."""
        self.tools = [] if plain else [tool.as_openai() for tool in brief.tools]
        system = brief.system
        if plain:
            listed = prompts.render("tools", system=system, tools=brief.tools)
            system = f"{listed}\n{COMMON.example}"
        self._messages: list[Message] = [{"role": "system", "content": system}]
        for exchange in earlier:
            self.add(exchange.inputs, exchange.reply)

    @property
    def turns(self) -> int:
        return sum(message["role"] == "assistant" for message in self._messages)

    def then(self, inputs: Sequence[Input]) -> list[Message]:
        """Servers refuse a tool result for a call that they did not parse themselves."""
        parsed = {call["id"] for call in self._messages[-1].get("tool_calls", ())}
        return self._messages + [
            {"role": "tool", "tool_call_id": item.call.id, "content": item.text}
            if item.call and item.call.id in parsed
            else {"role": "user", "content": item.text}
            for item in inputs
        ]

    def add(self, inputs: Sequence[Input], reply: Reply) -> None:
        self._messages = [*self.then(inputs), _assistant(reply)]


def _assistant(reply: Reply) -> Message:
    """Broken arguments are left out, or the server would refuse it all."""
    content = reply.raw[: reply.served.content_length] if reply.served else reply.raw
    # Some servers refuse a message with nothing in it.
    message: Message = {"role": "assistant", "content": content if reply.raw else "…"}
    if reply.served and reply.served.thinking_field:
        message[reply.served.thinking_field] = reply.thinking
    if len(content) < len(reply.raw):
        extras = reply.served.call_extras if reply.served else []
        message["tool_calls"] = [
            {
                **(extras[position] if extras else {}),
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name or "unnamed",
                    "arguments": json.dumps(call.arguments, ensure_ascii=False),
                },
            }
            for position, call in enumerate(reply.calls)
        ]
    return (reply.served.extras if reply.served else {}) | message
