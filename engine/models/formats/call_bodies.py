"""The few notations in which models write a call's arguments.

Each reader takes the match of a call's head, and returns the calls and where they end.
`is_cut` says that the reply ran into a limit. Only a reply that ended by itself may leave out its
last closing marks.
"""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from teamrace.engine.models.formats.call_values import call_from_json
from teamrace.engine.models.formats.python_literal import python_literal
from teamrace.engine.models.protocol import ToolCall
from teamrace.verifiers.common.text import storable

Found = tuple[list[ToolCall], int]
ReadBody = Callable[[re.Match[str], bool], Found]

_NEXT_OBJECT = re.compile(r'\s*[,;]?\s*(?=\{\s*"(?:name|tool_call_id|tool_name)"\s*:)')
_CALL_KEYS = {"name", "tool_name", "arguments", "parameters", "id", "tool_call_id", "type"}
_LIST_START = re.compile(r"\[\s*")
_LIST_END = re.compile(r"\s*\]")
_ONLY_TAGS_LEFT = re.compile(r"(?:\s*<[^<>\s]+>)*\s*\Z")

_GEMMA_TOKEN = re.compile(
    r'\s*(?:<\|"\|>(?P<text>.*?)<\|"\|>|(?P<key>[\w.$-]+)\s*(?=:)|[][{}:,]|[\w.+-]+'
    r'|"(?:[^"\\]|\\.)*")',
    re.DOTALL,
)
_NESTED_TAG = re.compile(r"\]<\]minimax\[>\[<(?P<closes>/?)(?P<name>[^<>\s/]+)>")


class MalformedCallError(Exception):
    """The message tells the model what is wrong."""


class AmbiguousCallError(MalformedCallError):
    """Nothing after this point can be told apart from a value's text."""


def json_calls(head: re.Match[str], is_cut: bool) -> Found:
    """Read objects that each hold a name and its arguments. They may stand in a list."""
    reply = head.string
    position = head.end()
    if list_start := _LIST_START.match(reply, position):
        position = list_start.end()
    calls = []
    while True:
        found, position = _json_value(reply, position, may_lack_brace=not is_cut)
        if not isinstance(found, dict):
            raise MalformedCallError('it must be an object with "name" and "arguments"')
        name = found.get("name", found.get("tool_name"))
        arguments = found.get("arguments", found.get("parameters", {}))
        if isinstance(arguments, dict):  # An argument may have slipped out of their braces.
            arguments = {key: found[key] for key in found if key not in _CALL_KEYS} | arguments
        calls.append(call_from_json(storable(str(found.get("id", ""))), name, arguments))
        if not (following := _NEXT_OBJECT.match(reply, position)):
            break
        position = following.end()
    if list_start and (list_end := _LIST_END.match(reply, position)):
        position = list_end.end()
    return calls, position


def json_arguments(head: re.Match[str], is_cut: bool) -> Found:
    """Read one object of arguments, after a head that holds the name."""
    arguments, end = _json_value(head.string, head.end(), may_lack_brace=False)
    return [_named_call(head, arguments)], end


def gemma_arguments(head: re.Match[str], is_cut: bool) -> Found:
    """Read Gemma's notation, which is JSON with bare keys and a token of its own for quotes."""
    as_json = []
    position = head.end()
    depth = 0
    while token := _GEMMA_TOKEN.match(head.string, position):
        position = token.end()
        mark = token[0].strip()
        quoted = token["key"] or token["text"]
        as_json.append(mark if quoted is None else json.dumps(quoted))
        if mark in ("{", "["):
            depth += 1
        elif mark in ("}", "]"):
            depth -= 1
        if not depth:
            return [_named_call(head, " ".join(as_json))], position
    raise AmbiguousCallError('its arguments must be in braces, with <|"|> around each text')


def nested_arguments(head: re.Match[str], is_cut: bool) -> Found:
    """Read MiniMax M3's notation, in which each key is a tag and a list holds `item` tags."""
    open_tags: list[tuple[str, list[tuple[str, Any]]]] = [("invoke", [])]
    position = head.end()
    for tag in _NESTED_TAG.finditer(head.string, position):
        text = head.string[position : tag.start()]
        position = tag.end()
        if not tag["closes"]:
            open_tags.append((tag["name"], []))
            continue
        name, members = open_tags.pop()
        if name != tag["name"]:
            raise AmbiguousCallError(f"<{name}> is not closed")
        if not open_tags:
            return [_named_call(head, dict(members))], position
        value: Any = text
        if members:
            is_list = all(key == "item" for key, _ in members)
            value = [item for _, item in members] if is_list else dict(members)
        elif len(open_tags) > 1:  # A tool gives only its own arguments their types.
            value = _typed(text)
        open_tags[-1][1].append((name, value))
    if is_cut or len(open_tags) > 1 or head.string[position:].strip():
        raise AmbiguousCallError(f"<{open_tags[-1][0]}> is not closed")
    return [_named_call(head, dict(open_tags[0][1]))], position


@dataclass(frozen=True)
class TaggedArguments:
    """Reads values that stand between tags, with nothing escaped. The fields are patterns."""

    key: str
    """It has the group `key`, and if it marks a value as JSON, the group `json`."""
    value_end: str
    call_end: str
    structure: str = "(?!)"
    """Besides a key, this shows that a tag was left out, and a value has run on."""
    padding: str = ""
    """What is written on each side of a value, and is no part of it."""

    def __call__(self, head: re.Match[str], is_cut: bool) -> Found:
        reply = head.string
        position = head.end()
        arguments: dict[str, Any] = {}
        while key := re.compile(rf"\s*{self.key}{self.padding}").match(reply, position):
            name = key["key"].strip()
            value, position = self._value(key, is_cut)
            if name in arguments:
                raise MalformedCallError(f"it gives the parameter {name} twice")
            arguments[name] = _typed(value) if key.groupdict().get("json") else value
        ending = re.compile(rf"\s*{self.call_end}").match(reply, position)
        if not ending and not is_cut:
            ending = _ONLY_TAGS_LEFT.match(reply, position)
        if not ending:
            raise MalformedCallError(
                f"only parameters may come before {self._shown(self.call_end)}"
            )
        return [_named_call(head, arguments)], ending.end()

    def _value(self, key: re.Match[str], is_cut: bool) -> tuple[str, int]:
        """A value may hold its closing tag as text, so only one that structure follows ends it."""
        reply = key.string
        closing = self._shown(self.value_end)
        endings = [rf"{self.value_end}(?=\s*(?:{self.key}|{self.call_end}))"]
        if not is_cut:
            last = _ONLY_TAGS_LEFT.pattern
            endings.append(rf"{self.value_end}(?=(?:\s*</tool_call>)?\s*\Z)")
            # A tag just before the call's end may be the value's closing tag, misspelt.
            endings.append(rf"(?<![>\s])\s*(?={self.call_end}{last})")
        found = (re.compile(self.padding + each).search(reply, key.end()) for each in endings)
        end = next(filter(None, found), None)
        if not end:
            raise AmbiguousCallError(f"the value of {key['key']} needs {closing}")
        value = reply[key.end() : end.start()]
        # With an element left open, the tag that seemed to end the value may be that element's.
        element = closing.replace("</", "<").replace(">", " ")
        is_open = value.count(element) > value.count(closing) and not end[0].startswith("\n")
        if is_open or re.search(f"{self.key}|{self.structure}", value, re.MULTILINE):
            raise AmbiguousCallError(self._ambiguity)
        return value, end.end()

    def check_text_after(self, text: str) -> None:
        """A stray closing tag shows that the last value went on after it seemed to end."""
        if re.search(self.value_end, text) and not re.search(self.key, text):
            raise AmbiguousCallError(self._ambiguity)

    @property
    def _ambiguity(self) -> str:
        return (
            f"a value holds the tags of a call. Close each value with {self._shown(self.value_end)}"
            ". If a file must hold such tags, have a program write them"
        )

    @staticmethod
    def _shown(pattern: str) -> str:
        return pattern.replace("\\", "")


def _named_call(head: re.Match[str], arguments: object) -> ToolCall:
    return call_from_json(head.groupdict().get("id") or "", head["name"].strip(), arguments)


def _typed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("it gives a key twice")
    return found


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _json_value(reply: str, position: int, *, may_lack_brace: bool) -> tuple[Any, int]:
    try:
        found, end = _DECODER.raw_decode(reply, position)
    except json.JSONDecodeError as error:
        written = reply[position : error.pos].rstrip()
        if may_lack_brace and written.endswith("}") and _ONLY_TAGS_LEFT.match(reply, error.pos):
            with contextlib.suppress(ValueError):
                return _DECODER.decode(written + "}"), error.pos
        if as_python := python_literal(reply, position, may_lack_brace=may_lack_brace):
            return as_python
        raise MalformedCallError(_explained(error)) from None
    except (ValueError, RecursionError) as error:
        raise MalformedCallError(f"it is not valid JSON: {error}") from None
    if reply.startswith(('"', "\\"), end):
        raise MalformedCallError("it is not valid JSON: a quote within a value lacks its backslash")
    return found, end


def _explained(error: json.JSONDecodeError) -> str:
    words = f"it is not valid JSON: {error.msg.removesuffix(' at')}"
    if rest := error.doc[error.pos :][:30].partition("\n")[0]:
        words += f" at `{rest}`"
    if rest.startswith("..."):
        words += ". Give every value in full, or have a program write them"
    elif error.msg.startswith("Expecting ','") and error.doc[: error.pos].rstrip().endswith('"'):
        words += '. Within a value, write each " as \\", or use \' in its place'
    return words
