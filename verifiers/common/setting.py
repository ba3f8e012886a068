"""The declaration of a setting, from which its flag, form field and reference line follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, BeforeValidator

Group = Literal["task", "teams", "comparison", "budget", "machine", "model", "run"]


@dataclass(frozen=True)
class Setting:
    """Goes in a config field's `Annotated`. The field's name is its key in a config file."""

    group: Group
    """Each command takes the flags of certain groups."""
    text: str
    value: str | None = None
    """How the flag's value is shown in help. With None, the flag is a switch."""
    flag: str | None = None
    """By default it follows from the key. If it is empty, there is no flag."""
    many: bool = False
    """Whether the flag may be repeated."""
    label: str | None = None
    """With a label, the setup form has a field for it."""
    hint: str = ""
    """What that field shows while it is empty."""


def in_turn(value: Any) -> Any:
    """Join a list of commands into one, which stops at the first that fails."""
    if not (isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
        return value
    if len(value) == 1:
        return value[0]
    return " && ".join(map(_grouped, value)) or None


def _grouped(command: str) -> str:
    """After a comment or a here-document, the bracket needs a line of its own."""
    return f"( {command}\n)" if "#" in command or "\n" in command else f"( {command} )"


def as_table(value: Any) -> Any:
    """Read one `NAME=VALUE`, or a list of them, as their repeatable flag does."""
    pairs = [value] if isinstance(value, str) else value
    if not isinstance(pairs, list | tuple):
        return value
    if not all(isinstance(pair, str) and "=" in pair for pair in pairs):
        raise ValueError("Write each as NAME=VALUE")
    return {name.strip(): text for name, _, text in (pair.partition("=") for pair in pairs)}


IN_TURN = BeforeValidator(in_turn)
"""For a command that may be a list of commands, each of which must pass."""
PAIRS = BeforeValidator(as_table)


def declared(model: type[BaseModel], table: str = "") -> Iterator[tuple[str, Setting]]:
    """Each setting with its key. A key within a table is dotted, as in `sampling.top_p`."""
    for name, field in model.model_fields.items():
        key = table + str(getattr(field.validation_alias, "choices", [name])[0])
        if setting := next((each for each in field.metadata if isinstance(each, Setting)), None):
            yield key, setting
        elif isinstance(field.default, BaseModel):
            yield from declared(type(field.default), f"{key}.")


def flag_of(key: str, setting: Setting) -> str:
    by_default = "--" + key.rpartition(".")[2].replace("_", "-")
    return by_default if setting.flag is None else setting.flag
