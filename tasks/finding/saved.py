"""Keep the commands that were settled for a repository and a goal, outside that repository."""

import hashlib
import os
import re
import secrets
from pathlib import Path

import tomli_w
from pydantic import BaseModel, ConfigDict

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.finding.chosen_commands import Commands
from teamrace.tasks.finding.goal_words import is_about_speed, subjects_of
from teamrace.tasks.loading.catalogue import unscored_repository
from teamrace.verifiers.common.app_folders import benchmarks_folder, settings_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import storable
from teamrace.verifiers.common.toml_file import read_toml, validated

_HEADING = "# teamrace uses these when it is given only a goal. Delete this file to choose again.\n"


class Saved(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    goal: str = ""
    commands: Commands
    is_measure: dict[str, bool] = {}
    """For each file about which the user was asked, whether it is protected."""


def file_for(repository: Path, goal: str) -> Path:
    """Goals that name the same things share a file, however they are worded."""
    subjects = sorted(subjects_of(goal))
    words = "-".join(subjects) or "all"
    return _folder_for(repository) / f"{_name(words, (subjects, is_about_speed(goal)))}.toml"


def recall(file: Path) -> Saved | None:
    if not os.path.exists(file):
        return None
    try:
        saved = validated(Saved, read_toml(file), lambda key: f"In {file}, {key}")
    except UserError as error:
        raise UserError(error.cause, f"{error.fix} Or delete that file, to choose again.") from None
    return saved if saved.commands.has_score else None


def drafted_for_other_goals(repository: Path, goal: str) -> list[Saved]:
    """The benchmarks that agents wrote earlier. Those for a goal with other words are left out."""
    subjects = subjects_of(goal)
    found = []
    for file in sorted({*_folder_for(repository).glob("*.toml")} - {file_for(repository, goal)}):
        try:
            saved = recall(file)
        except UserError:
            continue  # It is reported when its own goal is raced.
        if saved and os.path.isdir(saved.commands.benchmark or ""):
            theirs = subjects_of(saved.goal)
            if subjects & theirs or not (subjects and theirs):
                found.append(saved)
    return found


def save(file: Path, saved: Saved) -> None:
    """A file that it replaces is kept beside it, since the user may have edited that."""
    if recall(file) == saved:
        return
    text = storable(_HEADING + tomli_w.dumps(saved.model_dump(exclude_defaults=True)))
    partial = file.with_suffix(f".{secrets.token_hex(4)}.part")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8")
        if file.exists():
            file.replace(file.with_suffix(".old"))
        partial.replace(file)
    except OSError as error:
        raise UserError(
            f"The commands cannot be saved in {file.parent}: {error.strerror}.",
            "Check that folder, or give --score or --time-command.",
        ) from None


def with_saved(choice: TaskChoice) -> TaskChoice:
    """Complete the settings of a repository that has only a goal, if its commands were saved."""
    if not (repository := unscored_repository(choice)):
        return choice
    saved = recall(file_for(repository, str(choice.goal)))
    return choice.model_copy(update=saved.commands.under(choice)) if saved else choice


def new_benchmark_folder(repository: Path) -> Path:
    """Each draft has its own, so a later one never changes what an earlier run measures."""
    return benchmarks_folder() / _name(repository.name, secrets.token_hex(8))


def _folder_for(repository: Path) -> Path:
    return settings_folder() / "repositories" / _name(repository.name, str(repository))


def _name(words: str, identity: object) -> str:
    plain = re.sub(r"[^A-Za-z0-9]+", "-", words)[:40].strip("-") or "x"
    return f"{plain}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}"
