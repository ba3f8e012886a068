"""Put a server's reply together from its streamed chunks."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from teamrace.engine.models.formats.call_styles import CALL_START
from teamrace.engine.models.formats.call_values import call_from_json
from teamrace.engine.models.formats.reply_format import ANY_FORMAT, CUT_OFF
from teamrace.engine.models.loops import without_loop
from teamrace.engine.models.protocol import OnText, Reply, Served, ToolCall, Usage
from teamrace.engine.models.server.faults import ServerFaultError, fault_in, message_of
from teamrace.verifiers.common.api_key import holds_key, without_key
from teamrace.verifiers.common.text import storable

_BYTES_PER_TOKEN = 3  # For a server that reports no usage.
_OWN_FIELDS = {"role", "content", "reasoning", "reasoning_content", "tool_calls"}
_OWN_CALL_FIELDS = {"index", "id", "type", "function"}


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    index: int | None = None
    extras: dict[str, Any] = field(default_factory=dict)


class Completion:
    def __init__(self, on_text: OnText) -> None:
        self.finish_reason: str | None = None
        self._on_text = on_text
        self._content = self._thinking = ""
        self._thinking_field = "reasoning_content"
        self._calls: list[_Call] = []
        self._extras: dict[str, Any] = {}
        self.characters = 0
        """How much the server has written."""
        self.usage: Usage | None = None
        self.tells_of_cache = False
        """Whether the server said how many tokens it had cached, if only that it had none."""

    def add(self, data: str) -> None:
        try:
            chunk = json.loads(data)
            if chunk.get("error"):
                raise fault_in(data, message_of(chunk["error"]), "failed")
            if usage := chunk.get("usage"):
                cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
                self.tells_of_cache = cached is not None
                self.usage = Usage(
                    input_tokens=usage["prompt_tokens"],
                    cached_tokens=cached or 0,
                    # An empty reply must use up a budget of tokens too.
                    output_tokens=max(1, usage["completion_tokens"]),
                )
            for choice in (chunk.get("choices") or [])[:1]:
                self._add_delta(choice.get("delta") or choice.get("message") or {})
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            sent = message_of(data[:200])
            raise ServerFaultError("failed", f'it sent "{sent}", not a chat completion') from None

    def _add_delta(self, delta: dict[str, Any]) -> None:
        if delta.get("reasoning"):  # vLLM and Ollama.
            self._thinking_field = "reasoning"
        written, thought = _texts(delta.get("content") or "")
        thinking = storable(delta.get(self._thinking_field) or "") + thought
        self._thinking += thinking
        self._content += written
        _gather(self._extras, delta, _OWN_FIELDS)
        for piece in delta.get("tool_calls") or []:
            call, function = self._call_for(piece), piece.get("function") or {}
            arguments = function.get("arguments") or ""
            arguments = storable(arguments if isinstance(arguments, str) else json.dumps(arguments))
            call.id = call.id or storable(piece.get("id") or "")
            call.name = call.name or storable(function.get("name") or "")
            call.arguments += arguments
            _gather(call.extras, piece, _OWN_CALL_FIELDS)
            written += arguments
        self.characters += max(1, len(thinking + written))
        if thinking or written:
            self._on_text(_scrubbed(thinking + written))

    def _call_for(self, piece: dict[str, Any]) -> _Call:
        """Some servers give every call the same index, or none. A name after a whole call, or
        with another id, then starts the next."""
        index, name = piece.get("index"), (piece.get("function") or {}).get("name")
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        if call and name and call.name:
            is_whole = call.arguments and not call_from_json("", name, call.arguments).error
            if (piece["id"] != call.id) if piece.get("id") else is_whole:
                call = None
        if not call:
            self._calls.append(call := _Call(index=index))
        return call

    def reply(self, prompt: list[dict[str, Any]], *, is_bare_call: bool) -> Reply:
        """Calls that the server left in the text, or at the end of the thinking, are found."""
        content, thinking = _scrubbed(self._content), _scrubbed(self._thinking)
        is_cut = self.finish_reason == "length"
        if thinking and not content.strip():
            parts = ANY_FORMAT.split(thinking, starts_thinking=True, is_cut=is_cut)
        elif is_bare_call and CALL_START not in content:
            parts = ANY_FORMAT.split(CALL_START + content, is_cut=is_cut)
        else:
            parts = ANY_FORMAT.split(content, is_cut=is_cut)
        if is_cut and not (thinking or parts.thinking or is_bare_call):
            # All of the text may be thinking that the prompt opened, and that never ended.
            cut_off = [ToolCall(id=call.id, name=call.name, error=CUT_OFF) for call in parts.calls]
            parts = replace(parts, calls=cut_off)
        calls = self._parsed_calls()
        raw = content + _scrubbed("".join(f"\n{c.name}({c.arguments})" for c in self._calls))
        estimate = Usage(
            input_tokens=0 if self.usage else len(json.dumps(prompt)) // _BYTES_PER_TOKEN,
            output_tokens=1 + len((thinking + raw).encode()) // _BYTES_PER_TOKEN,
        )
        call_extras = [_plain(call.extras) for call in self._calls]
        reply = Reply(
            raw=raw,
            thinking=thinking.strip() or parts.thinking,
            text=parts.text,
            calls=calls or parts.calls,
            cut="reply" if is_cut else None,
            usage=self.usage or estimate,
            served=Served(
                content_length=len(content),
                thinking_field=self._thinking_field if thinking else None,
                extras=_plain(self._extras),
                call_extras=call_extras if any(call_extras) else [],
            ),
        )
        return without_loop(reply)

    def _parsed_calls(self) -> list[ToolCall]:
        calls: list[ToolCall] = []
        for number, call in enumerate(self._calls, start=1):
            is_unique = call.id and all(call.id != earlier.id for earlier in calls)
            name = call.id if is_unique else f"call_{number}"
            calls.append(call_from_json(name, call.name, _scrubbed(call.arguments)))
        if calls and self.finish_reason == "length":  # A server may close a cut call's JSON itself.
            calls[-1] = calls[-1].model_copy(update={"error": "it was cut off at the length limit"})
        return calls


def _texts(content: Any) -> tuple[str, str]:
    """The text and the thinking in a message's content, which may be a list of parts."""
    if not isinstance(content, list):
        return storable(content), ""
    text = "".join(part.get("text") or "" for part in content)
    return storable(text), "".join(_texts(part.get("thinking") or "")[0] for part in content)


def _gather(extras: dict[str, Any], piece: dict[str, Any], own: set[str]) -> None:
    """Fields that we do not know are put together as text is, so that they can be sent back."""
    for name, value in piece.items():
        if name in own or not value or (before := extras.get(name)) == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict):
            _gather(before, value, set())
        elif isinstance(before, list) and isinstance(value, list):
            before += value
        else:
            joins = isinstance(before, str) and isinstance(value, str)
            extras[name] = f"{before}{value}" if joins else value


def _plain(extras: dict[str, Any]) -> dict[str, Any]:
    """Fit for the log. Fields that cannot be made so are left out."""
    return call_from_json("", "extras", _scrubbed(json.dumps(extras))).arguments if extras else {}


def _scrubbed(text: str) -> str:
    """A server that echoes the key must not put it in the log, or in an agent's hands."""
    return without_key(text) if holds_key(text) else text
