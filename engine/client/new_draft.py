"""Start the run in which one agent writes a draft."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from teamrace.engine.client.new_run import prepare_run
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.client.whole_folder import require_unused
from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.config_file import build_config, from_file
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.protocol import too_small_to_draft
from teamrace.engine.run.engine_start import Launch
from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.setting import declared
from teamrace.verifiers.common.text import storable

USUAL_TURNS = 60
"""The budget of a draft that is given none. Changes are paid from it too."""
MAX_SENTENCE = 8000

_ONLY_FOR_RACES = ("target", "patience", "notify", "redirect", "ray", "node_teams")
DRAFT_SETTINGS = [
    key
    for key, setting in declared(RunConfig)
    if key == "packages" or setting.group in ("budget", "machine", "model")
    if key not in _ONLY_FOR_RACES
]
"""The keys of the settings that a draft takes."""


def order_problem(sentence: str, paths: Iterable[str], out: str) -> DraftOrder:
    if not sentence.strip():
        raise UserError("The problem is not described.", "Say in a sentence what you want.")
    if len(sentence) > MAX_SENTENCE:
        raise UserError(
            f"The description has over {MAX_SENTENCE:,} characters.", "Give it as a file."
        )
    if os.path.lexists(sentence):
        raise UserError(f"{sentence} is a path.", "Describe the problem in words first.")
    if not out.strip():
        raise UserError("The draft has no folder.", "Name a new one.")
    return DraftOrder(
        sentence=storable(sentence.strip()), paths=[*map(absolute, paths)], out=absolute(out)
    )


def draft_config(
    order: DraftOrder,
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    file: Path | None = None,
) -> RunConfig:
    """`file` may be a race's. Only its budget and its model are taken."""
    tables = {key.partition(".")[0] for key in DRAFT_SETTINGS}
    for key in settings.keys() - tables:
        raise UserError(
            f"{name_of(key)} is not a setting of a draft.", suggest(key, sorted(tables))
        )
    values = {k: v for k, v in (from_file(file) if file else {}).items() if k in tables}
    values |= settings
    if not values.keys() & BUDGETS.keys():
        values["agent_turns"] = USUAL_TURNS
    return build_config(
        values | {"task": "draft", "drafting": order, "teams": 1, "team_size": 1}, name_of
    )


def prepare_draft(config: RunConfig, prompter: Prompter) -> Launch:
    """Do what `prepare_run` does, once it is known that the draft could be written."""
    assert config.drafting
    out = Path(config.drafting.out)
    require_unused(out)
    parent = next(each for each in out.parents if os.path.lexists(each))
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise UserError(f"No folder can be made in {parent}.", "Name another place.")
    if config.model_is_here and config.tool_calls != "free":
        _refuse_tiny(config, prompter)
    return prepare_run(config, prompter)


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _refuse_tiny(config: RunConfig, prompter: Prompter) -> None:
    """It is the default where there is no GPU, so this is said before it is downloaded."""
    from teamrace.engine.machine.hardware import inspect_machine
    from teamrace.engine.models.files.presets import TINY
    from teamrace.engine.models.local.model_choice import model_source
    from teamrace.verifiers.common.app_folders import runs_folder

    prompter.wait_for_setup()
    if model_source(config, inspect_machine(runs_folder())).preset is TINY:
        raise too_small_to_draft(TINY.name)
