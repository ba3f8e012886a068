"""Run a GGUF's chat template on a skeleton: messages whose every text is a numbered marker."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import jinja2
import jinja2.sandbox

from teamrace.engine.config.value_types import Effort
from teamrace.engine.models.protocol import Tool

Message = dict[str, Any]

MARKER = re.compile(r"Zq(\d{5})qZ")
"""It has nine letters and digits, so that it also passes for Mistral's id of a call."""
SYSTEM, FIRST_INPUT, REPLY, THOUGHT, NEW_INPUT = range(5)
_FIRST_OF_CALLS = NEW_INPUT + 1

_TRAINING_TAG = re.compile(r"\{%-?\s*(end)?generation\s*-?%\}")
_EFFORT_VARIABLES = ("reasoning_effort", "thinking_effort")


def marker(number: int) -> str:
    return f"Zq{number:05}qZ"


def call_markers(index: int) -> tuple[int, int, int]:
    """The numbers that stand for a call's id, its tool's name and its result."""
    first = _FIRST_OF_CALLS + 3 * index
    return first, first + 1, first + 2


def message(role: str, *numbers: int) -> Message:
    return {"role": role, "content": "\n\n".join(map(marker, numbers))}


def saying() -> Message:
    """A reply that is only text."""
    return message("assistant", REPLY) | {"reasoning_content": ""}


def calling(count: int) -> Message:
    """A reply that is only calls."""
    calls = []
    for index in range(count):
        call_id, name, _ = map(marker, call_markers(index))
        function = {"name": name, "arguments": {"value": marker(REPLY)}}
        calls.append({"id": call_id, "type": "function", "function": function})
    return {"role": "assistant", "content": "", "tool_calls": calls}


def result(index: int, *also: int) -> Message:
    call_id, name, text = call_markers(index)
    return message("tool", text, *also) | {"tool_call_id": marker(call_id), "name": marker(name)}


class TemplateRenderer:
    """A template is a program, so both making and using this can raise anything."""

    def __init__(self, source: str, effort: Effort | None, bos: str = "", eos: str = "") -> None:
        self.source = source
        self.takes_effort = any(name in source for name in _EFFORT_VARIABLES)
        self._template = _environment().from_string(_TRAINING_TAG.sub("", source))
        thinks = effort != "none"
        self._options: dict[str, object] = {
            "bos_token": bos,
            "eos_token": eos,
            "preserve_thinking": True,
            # Families have their own names for the switch.
            "enable_thinking": thinks,
            "thinking": thinks,
            "thinking_mode": "enabled" if thinks else "disabled",
        }
        if effort and thinks:
            self._options |= dict.fromkeys(_EFFORT_VARIABLES, self._level(effort))

    def think_least(self) -> None:
        """For a model that cannot be told not to think."""
        self._options |= dict.fromkeys(_EFFORT_VARIABLES, "low")

    def render(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> str:
        """The conversation, up to where the model's next reply begins."""
        options = dict(self._options)
        if tools:
            options["tools"] = [tool.as_openai() for tool in tools]
        return self._template.render(options, messages=list(messages), add_generation_prompt=True)

    def attempt(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> str:
        """Like `render`, but it gives no text if the template refuses the messages."""
        try:
            return self.render(messages, tools)
        except Exception:
            return ""

    def _level(self, effort: Effort) -> str:
        """Our highest level is the template's highest, whatever that is called."""
        if effort != "xhigh" or "xhigh" in self.source:
            return effort
        return "max" if re.search("""['"]max['"]""", self.source) else "high"


def _environment() -> jinja2.Environment:
    """What templates expect of Hugging Face's renderer. Sandboxed, as a GGUF is a download."""

    def refuse(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, default=list, **options)

    environment = jinja2.sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals |= {"raise_exception": refuse, "strftime_now": time.strftime}
    return environment
