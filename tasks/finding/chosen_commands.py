"""The commands that teamrace settles for a repository, and how they join the user's settings."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.verifiers.common.setting import declared, flag_of

SEEN = "seen"
"""The folder of a drafted benchmark that racing agents may read."""
UNSEEN = "unseen"
"""The folder that holds the inputs of its twin."""
RUN = f"{SEEN}/run.sh"
BUILD = f"{SEEN}/build.sh"
INPUTS = f"{SEEN}/inputs"
EDGE_CASES = f"{SEEN}/edge-cases"


class Commands(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    build: str | None = None
    check: str | None = None
    score: str | None = None
    time_command: str | None = None
    metric: str | None = None
    minimize: bool = False
    benchmark: str | None = None
    """The folder of a benchmark that an agent wrote. It takes the place of a scoring command."""

    @property
    def has_score(self) -> bool:
        return bool(self.score or self.time_command or self.benchmark)

    def under(self, given: TaskChoice) -> dict[str, Any]:
        """The settings that these come to. Whatever the user gave wins."""
        own = self.model_dump(exclude={"benchmark"})
        settings = {key: getattr(given, key) or value for key, value in own.items()}
        if self.benchmark:
            settings |= _drafted(Path(self.benchmark), settings["build"], given)
        return {key: value for key, value in settings.items() if value}


def running(folder: Path, inputs: str) -> str:
    """No word of a model's is in a command, since teamrace grants what a command names."""
    return shlex.join(["bash", str(folder / RUN), str(folder / inputs)])


def as_flags(settings: Mapping[str, Any]) -> list[list[str]]:
    """Each flag of a task's settings, with its value."""
    flags = {key: flag_of(key, setting) for key, setting in declared(TaskChoice)}
    found = []
    for key, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            found.append([flags[key]] if each is True else [flags[key], each])
    return found


def _drafted(folder: Path, build: str | None, given: TaskChoice) -> dict[str, Any]:
    if (folder / BUILD).exists():
        own = shlex.join(["bash", str(folder / BUILD)])
        build = f"( {build}\n) && {own}" if build else own
    return {
        "build": build,
        "time_command": running(folder, INPUTS),
        "unseen": given.unseen or running(folder, UNSEEN),
        "same": [*given.same, running(folder, INPUTS), running(folder, EDGE_CASES)],
        "read_only": [*given.read_only, str(folder / SEEN)],
    }
