"""A llama.cpp grammar that allows exactly one tool call.

llama-cpp-python's own converter nests one level for each optional item, which overflows on
long arrays, and lets control characters into strings.
"""

import json
from typing import Any

from teamrace.engine.models.formats.call_styles import CALL_END, CALL_START
from teamrace.engine.models.protocol import Tool

_MAX_COUNTED = 1000  # llama.cpp refuses larger repetitions.
_COMMON = r"""
char ::= [^"\\\x00-\x1F\x7F]
integer ::= "-"? ("0" | [1-9] [0-9]{0,8})
number ::= integer ("." [0-9]{1,16})?
string ::= "\"" char* "\""
boolean ::= "true" | "false"
null ::= "null"
comma ::= "," " "?
value ::= object | array | string | number | boolean | null
object ::= "{" (string ": " value (comma string ": " value)*)? "}"
array ::= "[" (value (comma value)*)? "]"
"""
_PLAIN_TYPES = ("object", "integer", "number", "boolean", "null")


def one_call_grammar(tools: list[Tool]) -> str:
    rules: list[str] = []
    calls = " | ".join(_rule(call_schema(tool), rules) for tool in tools)
    start, end = _literal(f"{CALL_START}\n"), _literal(f"\n{CALL_END}")
    return "\n".join([f"root ::= {start} ({calls}) {end}", *rules]) + _COMMON


def call_schema(tool: Tool) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"name": {"const": tool.name}, "arguments": tool.parameters},
        "required": ["name", "arguments"],
        "additionalProperties": False,
    }


def _rule(schema: Any, rules: list[str]) -> str:
    """Add a rule for `schema` and return its name."""
    body = _body(schema, rules)
    rules.append(f"rule{len(rules)} ::= {body}")
    return f"rule{len(rules) - 1}"


def _body(schema: Any, rules: list[str]) -> str:
    """What this leaves unconstrained, the verifier still checks."""
    match schema:
        case {"const": value}:
            return _literal(json.dumps(value))
        case {"enum": values}:
            return " | ".join(_literal(json.dumps(value)) for value in values)
        case {"type": "object", "properties": properties}:
            members = (
                f"{_literal(json.dumps(key) + ': ')} {_rule(properties.get(key), rules)}"
                for key in schema.get("required", properties)
            )
            return '"{" ' + ' ", " '.join(members) + ' "}"'
        case {"type": "array"}:
            item = _rule(schema.get("items"), rules)
            least, most = max(1, schema.get("minItems", 1)), schema.get("maxItems")
            return f'"[" {item} (comma {item}){_times(least - 1, most and most - 1)} "]"'
        case {"type": "string"}:
            return rf'"\"" char{_times(schema.get("minLength", 0), schema.get("maxLength"))} "\""'
        case {"type": name} if name in _PLAIN_TYPES:
            return str(name)
    return "value"


def _times(least: int, most: int | None) -> str:
    bound = "" if most is None or most > _MAX_COUNTED else int(most)  # A schema may say 10.0.
    return f"{{{int(min(least, _MAX_COUNTED))},{bound}}}"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
