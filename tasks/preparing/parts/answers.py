"""Ask about the files in doubt, and remember the answers for commands that cannot ask."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.parts.division import Division, Doubt
from teamrace.verifiers.common.app_folders import settings_folder
from teamrace.verifiers.common.errors import UserError

MOST_QUESTIONS = 8


@dataclass(frozen=True)
class Asking:
    """Where the answers come from."""

    is_measure: Callable[[Doubt], bool | None] = lambda doubt: None
    """It asks the user, and returns None if there is nobody to ask."""
    settled: dict[str, bool] = field(default_factory=dict)
    """The answers so far, such as those of an earlier run. They are not asked for again."""


def settle_doubts(
    task: Repository, divide: Callable[[Mapping[str, bool]], Division], asking: Asking
) -> tuple[Division, dict[str, bool]]:
    """Return the division and the answers. One answer may raise or remove another doubt.

    What the user said last time is the suggested answer, and holds if there is nobody to ask.
    """
    remembered = _remembered(task)
    answers = asking.settled
    given: dict[str, bool] = {}
    while True:
        division = divide(answers)
        for doubt in division.doubts:
            answer = remembered.get(doubt.file)
            suggested = doubt if answer is None else replace(doubt, is_measure=answer)
            if len(given) < MOST_QUESTIONS and (said := asking.is_measure(suggested)) is not None:
                given[doubt.file] = answer = said
            if answer is not None:
                answers[doubt.file] = answer
                break
        else:
            break
    if given:
        _remember(task, remembered | given)
    return division, dict(answers)


def _remembered(task: Repository) -> dict[str, bool]:
    with contextlib.suppress(OSError, ValueError):
        return TypeAdapter(dict[str, bool]).validate_json(_file(task).read_bytes())
    return {}


def _remember(task: Repository, answers: dict[str, bool]) -> None:
    file = _file(task)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(answers))
    except OSError as error:
        raise UserError(
            f"The answer cannot be kept in {file.parent}: {error.strerror}.",
            "Check that folder, or say it with --protect or --edit.",
        ) from None


def _file(task: Repository) -> Path:
    identity = ascii((str(task.folder), task.scoring_command))
    return settings_folder() / "parts" / hashlib.sha256(identity.encode()).hexdigest()
