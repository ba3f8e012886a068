"""A series: one comparison for each of several tasks. Each is an ordinary run in its folder."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.frozen import Frozen
from teamrace.engine.record.run_folder import RunFolder, make_private
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError

_PLAN = "series.json"


class _Plan(Frozen):
    format: Literal[1] = 1
    runs: dict[str, RunConfig]
    """By the name of its folder, in the order in which they race."""


@dataclass(frozen=True)
class SeriesFolder:
    path: Path

    @classmethod
    def create(cls, out: Path | None, named: Sequence[tuple[str, RunConfig]]) -> Self:
        series = cls(RunFolder.choose(out, "series").path)
        runs = {
            f"{number}-{re.sub(r'[^A-Za-z0-9_-]+', '-', name)}": config.without_secrets()
            for number, (name, config) in enumerate(named, start=1)
        }
        make_private(series.path)
        (series.path / _PLAN).write_text(_Plan(runs=runs).model_dump_json(indent=1))
        return series

    @classmethod
    def find(cls, name: str) -> Self | None:
        """By its folder, or by its name in the runs folder."""
        places = (Path(os.path.expanduser(name)), runs_folder() / name)
        found = (cls(Path(os.path.abspath(p))) for p in places if os.path.isfile(p / _PLAN))
        return next(found, None)

    @classmethod
    def holding(cls, run: RunFolder) -> Self | None:
        return cls.find(str(run.path.resolve().parent))

    def planned(self) -> list[tuple[RunFolder, RunConfig]]:
        try:
            plan = _Plan.model_validate_json((self.path / _PLAN).read_bytes())
        except ValidationError:
            raise UserError(
                f"{self.path / _PLAN} is damaged, or from a newer teamrace.",
                "Name the runs in its folder instead.",
            ) from None
        return [(RunFolder(self.path / name), config) for name, config in plan.runs.items()]

    def begun(self) -> list[RunFolder]:
        return [run for run, _ in self.planned() if run.log_file.exists()]
