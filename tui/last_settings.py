"""The settings of the latest run that a new one is likely to want again."""

import contextlib
import os
from typing import Any

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.built_in import built_in_names
from teamrace.verifiers.common.errors import UserError


def model_of(config: RunConfig) -> dict[str, Any]:
    """The settings that say where its model is."""
    return {key: value for key, value in config.as_settings().items() if key in ("model", "server")}


def last_model() -> dict[str, Any]:
    config = _latest_config()
    return model_of(config) if config else {}


def last_task_and_model() -> dict[str, Any]:
    """A task that is gone is left out. After a draft, the task is the one that it wrote."""
    if not (config := _latest_config()):
        return {}
    task = _task_of(config.as_settings())
    if config.drafting:
        task = {"task": config.drafting.out} | _task_of(config.drafting.race)
    is_here = task["task"] in built_in_names() or os.path.isdir(task["task"])
    return model_of(config) | (task if is_here else {})


def _task_of(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in TaskChoice.model_fields}


def _latest_config() -> RunConfig | None:
    for folder in RunFolder.all()[:1]:
        with contextlib.suppress(UserError, OSError):
            return folder.state().config
    return None
