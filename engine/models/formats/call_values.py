"""Make a tool call that can be stored, from whatever a model or a program gave."""

import json
import math
from typing import Any

from teamrace.engine.models.protocol import ToolCall
from teamrace.verifiers.common.text import storable

MAX_DEPTH = 40


def call_from_json(call_id: str, name: object, arguments: object) -> ToolCall:
    """A call whose arguments are an object or its JSON text."""
    if not isinstance(name, str) or not name:
        return ToolCall(id=call_id, error='it has no "name"')
    name = storable(name)
    try:
        if isinstance(arguments, str):
            arguments = json.loads(arguments or "{}", strict=False)
        if not isinstance(arguments, dict):
            raise ValueError("they must be an object")
        return ToolCall(id=call_id, name=name, arguments=_storable(arguments))
    except (ValueError, RecursionError) as error:
        return ToolCall(id=call_id, name=name, error=f"its arguments are not usable JSON: {error}")


def _storable(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("they are nested too deeply")
    match value:
        case str():
            return storable(value)
        case float() if not math.isfinite(value):
            raise ValueError(f"{value} is not a finite number")
        case list():
            return [_storable(item, depth + 1) for item in value]
        case dict():
            return {storable(key): _storable(item, depth + 1) for key, item in value.items()}
    return value
