"""Read a TOML file that a person wrote, and explain what is wrong with it."""

import re
import tomllib
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.redaction import names_a_secret, redacted, redacted_line
from teamrace.verifiers.common.text import decode, shorten

MAX_FILE_BYTES = 1024 * 1024
MAX_DEPTH = 32

_KEPT_AS_WRITTEN = ("params", "fields", "headers")
"""The keys within these tables are not ours."""
_MAY_HOLD_KEYS = ("server", "broker", "alert", "ray", "headers", "fields", "env")
"""An error does not quote the value of these settings."""
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_ENDLESS_KEY = re.compile(rf"(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{200}}", re.MULTILINE)
"""The parser's time grows with the square of a dotted key's length, so it must not get this."""
_RULES = {
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type"), "It must be a whole number"),
    **dict.fromkeys(("float_parsing", "float_type"), "It must be a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "It must be true or false"),
}

Settings = TypeVar("Settings", bound=BaseModel)

ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
"""For a setting that is one of a few words."""
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def read_limited(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(data) > most:
        raise UserError(
            f"{path} is over the limit of {most >> 20} MB.", "Check that it is the right file."
        )
    return data


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    try:
        return decode(read_limited(path, most))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Keys ignore letter case, and a dash is an underscore, as in `team-size`."""
    table: dict[str, Any] = _plain_keys(parse_toml(path), path)
    return table


def parse_toml(path: Path) -> dict[str, Any]:
    """With its keys as they are written."""
    text = read_text(path)
    if _ENDLESS_KEY.search(text):
        raise too_deep(str(path))
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep(str(path)) from None
    except ValueError as error:
        at, lines = re.search(r"at line (\d+)", str(error)), text.split("\n")
        # Escaped, so that a curly quote or a no-break space shows.
        line = f" in {shorten(redacted_line(lines[int(at[1]) - 1]), 80)!a}" if at else ""
        raise UserError(
            f"{path} is not valid TOML: {error}{line}.",
            'Write each setting as name = value, with text in "straight quotes".',
        ) from None
    require_shallow(table, str(path))
    return table


def require_shallow(value: object, name: str) -> None:
    """Whatever reads, prints or stores the value later may then use recursion."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        tables = [each.values() for each in level if isinstance(each, Mapping)]
        lists = [each for each in level if isinstance(each, list | tuple)]
        # A table can be shared, or hold itself, and is then looked at once in each level.
        level = list({id(item): item for items in (*tables, *lists) for item in items}.values())
    if level:
        raise too_deep(name)


def too_deep(name: str) -> UserError:
    return UserError(f"{name} is nested more than {MAX_DEPTH} levels deep.", "Flatten it.")


def _plain_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_plain_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        plain = key.lower().replace("-", "_")
        if plain in table:
            raise UserError(f"{path} sets {plain} twice, in two spellings.", "Keep one of them.")
        table[plain] = item if plain in _KEPT_AS_WRITTEN else _plain_keys(item, path)
    return table


def validated(
    kind: type[Settings], values: Mapping[str, Any], name_of: Callable[[str], str]
) -> Settings:
    """`name_of` turns a dotted key into the name by which the user knows it."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A mistyped key also causes a missing one, and the former is the better clue.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise _explain(kind, fault, name_of) from None


def _explain(
    kind: type[BaseModel], fault: ErrorDetails, name_of: Callable[[str], str]
) -> UserError:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    name = name_of(".".join(keys))
    if fault["type"] == "extra_forbidden":
        if len(keys) > 1 and keys[-1] in kind.model_fields:
            return UserError(f"{name} is not a setting.", "Move its line above the first [table].")
        for key in keys[:-1]:
            if key in kind.model_fields:
                kind = _table_type(kind.model_fields[key].annotation) or kind
        return UserError(f"{name} is not a setting.", suggest(keys[-1], kind.model_fields))
    if fault["type"] == "missing":
        return UserError(f"{name} is missing.", "Add it.")
    rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "It must")
    rule = _RULES.get(fault["type"], rule)
    if not keys:
        return UserError("The settings conflict.", f"{rule}.")
    value = fault["input"]
    if _may_hold_a_key(keys, value):
        return UserError(f"{name} cannot be used as it is.", f"{rule}.")
    shown = f'"{value}"' if isinstance(value, str) else str(value)
    return UserError(f"{name} cannot be {shorten(redacted(shown), 60)}.", f"{rule}.")


def _may_hold_a_key(keys: list[str], value: object) -> bool:
    if any(key in _MAY_HOLD_KEYS for key in keys) or keys == ["request"]:
        return True
    return not isinstance(value, str) and names_a_secret(str(value))


def _table_type(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_type, typing.get_args(annotation))), None)
