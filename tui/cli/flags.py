"""Make flags from the declarations of settings, and settings from the flags that were given."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_args

import click

from teamrace.engine.config.run_config import RunConfig
from teamrace.tui.cli.shell_names import model_names
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.setting import Group, Setting, as_table, declared, flag_of

Command = TypeVar("Command", bound=Callable[..., None])

_SETTINGS = dict(declared(RunConfig))
_KEYS = {key.rpartition(".")[2]: key for key in _SETTINGS}
"""Click cannot name a value with a dotted key, so it gets the last part."""
_TABLES = {"params", "limits"}
_ONLY_ONCE = {"score", "time_command", "metric"}


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def flags_for(*wanted: Group | str) -> Callable[[Command], Command]:
    """The flags of those groups of settings, and of single settings named by their keys."""
    return together(
        *(
            _option(key, setting)
            for each in wanted
            for key, setting in _SETTINGS.items()
            if each == (setting.group if each in get_args(Group) else key) and flag_of(key, setting)
        )
    )


def flags_of_keys(keys: Sequence[str]) -> Callable[[Command], Command]:
    """Here `model` is the setting, where `flags_for` takes it for the group."""
    return together(*(_option(key, _SETTINGS[key]) for key in keys if flag_of(key, _SETTINGS[key])))


def _option(key: str, setting: Setting) -> Callable[[Any], Any]:
    flag, name = flag_of(key, setting), key.rpartition(".")[2]
    if setting.value is None:
        gives: dict[str, Any] = {"flag_value": False} if flag.startswith("--no-") else {}
        return click.option(flag, name, is_flag=True, default=None, help=setting.text, **gives)
    text = f"{setting.text} Repeatable." if setting.many else setting.text
    many = setting.many or key in _ONLY_ONCE  # Otherwise a second one would silently win.
    offer = model_names if key == "model" else None
    return click.option(
        flag, name, multiple=many, metavar=setting.value, help=text, shell_complete=offer
    )


task_options = flags_for("task")
no_sandbox_option = click.option("--no-sandbox", is_flag=True, help=_SETTINGS["sandbox"].text)


def given_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the flags that were given, laid out as in a config file."""
    settings: dict[str, Any] = {}
    for name, value in flags.items():
        if value is None or value == ():
            continue
        if name in _TABLES:
            value = parse_pairs(flag_name(name), value)
        elif name in _ONLY_ONCE and len(value) > 1:
            raise UserError(f"{flag_name(name)} is given twice.", "Keep one.")
        elif name in _ONLY_ONCE:
            value = value[0]
        table, _, key = _KEYS.get(name, name).rpartition(".")
        (settings.setdefault(table, {}) if table else settings)[key] = value
    return settings


def flag_name(key: str) -> str:
    """The flag by which the user knows a setting, for errors."""
    table, _, inner = key.partition(".")
    if table in _SETTINGS and _SETTINGS[table].many:
        return f"{flag_of(table, _SETTINGS[table])} {inner}".strip()
    return "--" + (inner or table).replace("_", "-")


def parse_pairs(label: str, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise UserError(f"{label} {pair} has no value.", "Write it as NAME=VALUE.")
    return dict(as_table(pairs))
