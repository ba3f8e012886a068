"""Read an answer's JSON strictly, and check its shape."""

import json
import math
import re
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry

from teamrace.verifiers.answer_form import form_in_words
from teamrace.verifiers.common.text import decode, shorten
from teamrace.verifiers.verdict import InvalidAnswerError

MAX_DEPTH = 32

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def read_answer(data: bytes, schema: dict[str, Any] | None) -> Any:
    """The answer as plain data with only finite numbers, or an InvalidAnswerError."""
    try:
        text = decode(data)
    except UnicodeDecodeError:
        raise InvalidAnswerError("The answer is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise InvalidAnswerError("The answer is empty.")
    _check_depth(text)
    try:
        answer = json.loads(
            text,
            parse_constant=_finite,
            parse_float=_finite,
            parse_int=_finite_integer,
            object_pairs_hook=_unique_keys,
        )
    except json.JSONDecodeError as error:
        hint = " It seems to be cut short." if error.pos >= len(text.rstrip()) else ""
        if text.startswith("...", error.pos):
            hint = " Give every value in full, with no `...`."
        elif not text.lstrip().startswith(("{", "[")):
            if schema and schema.get("required"):
                hint = f" It must be {form_in_words(schema['required'])}."
            hint += " If this is a program, run it, and submit the JSON that it makes."
        raise InvalidAnswerError(
            f"The answer is not valid JSON: {error.msg} at line {error.lineno}, "
            f"column {error.colno}.{hint}"
        ) from None
    # With no registry of its own, it would fetch any address that the schema names.
    validator = Draft202012Validator(schema or {}, registry=Registry())
    if fault := next(validator.iter_errors(answer), None):
        raise InvalidAnswerError(_describe(fault))
    return answer


def _check_depth(text: str) -> None:
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(text):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(match[0], 0)
        if depth > MAX_DEPTH:
            raise InvalidAnswerError(f"The answer is nested more than {MAX_DEPTH} levels deep.")


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise InvalidAnswerError(f"{shorten(literal, 24)} is not a finite number.")
    return number


def _finite_integer(literal: str) -> int:
    _finite(literal)
    return int(literal)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for key, value in pairs:
        if key in unique:
            raise InvalidAnswerError(f"The key {_show(key)} appears twice. Keep one.")
        unique[key] = value
    return unique


def _describe(fault: ValidationError) -> str:
    """jsonschema's own messages quote the whole value, which may be most of the answer."""
    place = fault.json_path.removeprefix("$").removeprefix(".") or "The answer"
    value: Any = fault.instance
    rule: Any = fault.validator_value
    schema: Any = fault.schema
    match str(fault.validator):
        case "minItems" | "maxItems":
            bound = "at least" if fault.validator == "minItems" else "at most"
            if schema.get("minItems") == schema.get("maxItems"):
                bound = "exactly"
            return f"{place} has {len(value)} items, but must have {bound} {rule}."
        case "required":
            missing = next(key for key in rule if key not in value)
            found = f" Its keys are {_show(list(value))}." if value else ""
            return f"{place} needs the key {_show(missing)}.{found}"
        case "type" if rule == "object" and schema.get("required"):
            return f"{place} must be {form_in_words(schema['required'])}, but is {_show(value)}."
        case "type":
            return f"{place} must be of the JSON type {rule}, but is {_show(value)}."
        case "enum":
            return f"{place} must be one of {_show(rule)}, but is {_show(value)}."
    return f"{place}: {shorten(fault.message, 200)}."


def _show(value: Any) -> str:
    return shorten(json.dumps(value), 60)
