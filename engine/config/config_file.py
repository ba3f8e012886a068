"""Make a config from settings, a TOML file and an earlier run, and write one as such a file."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import guided_size
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.setting import as_table
from teamrace.verifiers.common.toml_file import read_toml, validated


def in_words(key: str) -> str:
    """A setting's name, for an error in a form or a command."""
    return key.replace("_", " ").capitalize()


def build_config(
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    file: Path | None = None,
    earlier: RunConfig | None = None,
) -> RunConfig:
    """Settings win over the file, and both over an earlier run's config.

    `name_of` gives a setting's flag or label, for errors.
    """
    values = from_file(file) if file else {}
    if earlier:
        values = _inherited(earlier, {*values, *settings}) | values
    for replaced in {"teams", "team_size"} if "team" in settings else ():
        values.pop(replaced, None)
    for key, value in settings.items():
        if key in ("params", "limits") and key in values:
            with contextlib.suppress(ValueError):  # Validation explains it.
                value, values[key] = as_table(value), as_table(values[key])
        both_tables = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if both_tables else value

    def source_of(key: str) -> str:
        key = "agents" if key == "agent_count" else key
        table, _, inner = key.partition(".")
        is_table = isinstance(settings.get(table), dict)
        given = table in settings and not (inner and is_table and inner not in settings[table])
        return name_of(key) if given or not file else f"In {file}, {key}"

    return validated(RunConfig, values, source_of)


def comparison_settings(
    settings: Mapping[str, Any], file: Path | None, name_of: Callable[[str], str]
) -> dict[str, Any]:
    """Unless team sizes are given, a comparison races solo agents, small teams and one team."""
    given = (from_file(file) if file else {}) | dict(settings)
    if not (agents := given.get("agents")):
        fix = f"Give one, as in {name_of('agents')} 12."
        raise UserError("A comparison needs a budget of agents.", fix)
    if "team_sizes" in given or not str(agents).strip().isdecimal() or not (agents := int(agents)):
        return dict(settings)
    small = guided_size(agents) if guided_size(agents) < agents else 2
    sizes = [1, agents] if agents % small else [1, agents, small]
    return {**settings, "team_sizes": sizes}


def _inherited(earlier: RunConfig, given: set[str]) -> dict[str, Any]:
    """One new budget replaces all the old ones, and likewise for the model."""
    dropped = {"sandbox", "broker", "target"}
    for group in (tuple(BUDGETS), ("model", "server", "context", "request")):
        dropped.update(group if given.intersection(group) else ())
    shapes = {"teams", "team_size", "agents", "team_sizes"}
    dropped.update(["team", "agents", "team_sizes", "arm", "repeats"] if given & shapes else ())
    dropped.update(["teams", "team_size"] if given & {"agents", "team_sizes"} else ())
    dropped.update(["teams", "team_size"] if "team" in given else ())
    return {key: value for key, value in earlier.as_settings().items() if key not in dropped}


def from_file(file: Path) -> dict[str, Any]:
    """Paths in a file are relative to that file."""
    values = read_toml(file)
    for key, is_one in (("task", os.path.isdir), ("model", os.path.isfile)):
        name = values.get(key, "")
        is_path = isinstance(name, str) and name and name not in built_in_names()
        if is_path and is_one(file.parent / name):
            values[key] = os.path.abspath(file.parent / name)
    return values


def write_config(config: RunConfig, path: Path) -> None:
    settings = config.as_settings()
    if "seed" in config.model_fields_set:
        settings["seed"] = config.seed
    for key in ("task", "model"):  # In the file, a relative path would be relative to the file.
        name = os.path.expanduser(settings.get(key, ""))
        if os.path.exists(name) and name not in built_in_names():
            settings[key] = os.path.abspath(name)
    try:
        path.write_text(tomli_w.dumps(settings, multiline_strings=True), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.", "Check the path.") from None
