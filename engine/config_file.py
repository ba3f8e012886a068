"""Write a config as the TOML file that `--config` reads."""

import os
from pathlib import Path

import tomli_w

from teamrace.engine.config import RunConfig
from teamrace.tasks.built_in import built_in_names
from teamrace.verifiers.errors import UserError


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
