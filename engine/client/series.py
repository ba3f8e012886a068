"""Race one comparison on each of several tasks, in turn, and go on with that after a stop."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamrace.engine.client.new_run import prepare_run
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.client.resuming import NothingLeftError, prepare_resume
from teamrace.engine.client.run_handle import Run
from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import results
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.series_folder import SeriesFolder
from teamrace.engine.run.engine_start import Launch
from teamrace.tasks.definition.task import Task
from teamrace.tasks.loading.catalogue import choose_task, lasting_name
from teamrace.tasks.preparing.consent import as_stored
from teamrace.tasks.preparing.toolchain import lacking
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.toml_file import validated


@dataclass(frozen=True)
class Series:
    """Comparisons on several tasks, as a Python program sees them."""

    path: Path
    problems: tuple[str, ...] = ()
    """Why any task did not finish."""

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def runs(self) -> list[Run]:
        return [Run(folder.path) for folder in SeriesFolder(self.path).begun()]

    def report(self, agents: int | None = None) -> dict[str, Any]:
        """Each task's expected bests, and the wins and gains, as `report --json` has them."""
        from teamrace.engine.analysis.across_tasks import report_across

        return report_across(SeriesFolder(self.path).begun(), agents).as_json()

    def as_json(self) -> dict[str, Any]:
        runs = [results.summary(run, run.state()) for run in SeriesFolder(self.path).begun()]
        return {"series": str(self.path), "runs": runs, "problems": self.problems}


def plan_series(
    config: RunConfig, tasks: Sequence[str], out: Path | None, prompter: Prompter
) -> SeriesFolder:
    """Every task is read first, so that no wrong name or question comes up hours later."""
    named: dict[str, Task] = {}
    for name in tasks:
        task = choose_task(config.model_copy(update={"task": name}))
        if error := lacking(task):
            raise error
        if (lasting := lasting_name(task)) in named:
            raise UserError(f"{name} is named twice.", "Use --repeats for more samples.")
        named[lasting] = task
    prompter.obtain_consent(named.values(), confined=config.sandbox)
    planned = []
    for lasting, task in named.items():
        changes = {"task": lasting, "model": _lasting(config.model)}
        allowed = as_stored(task, confined=config.sandbox)
        planned.append((task.name, config.model_copy(update=changes | allowed)))
    return SeriesFolder.create(out, planned)


def race_series(
    series: SeriesFolder,
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    prompter: Prompter,
    race: Callable[[Launch], None],
) -> Series:
    """`race` returns when a run has ended. One that fails is passed over, and a stop ends all.

    `settings` may say where the model and the broker now are.
    """
    if changed := settings.keys() & {*BUDGETS, "task", "finish"}:
        raise UserError(
            f"{name_of(changed.pop())} cannot change for a whole series.",
            f"Resume one of the runs in {series.path} with it.",
        )
    planned, problems = series.planned(), []
    if not settings.get("trust"):
        _ask_about_changes(planned, prompter)
    for number, (run, config) in enumerate(planned, start=1):
        if run.engine_alive():
            raise run.busy
        prompter.tell(f"Task {number} of {len(planned)}: {run.path}")
        try:
            if launch := _launch(run, config, settings, name_of, prompter):
                race(launch)
        except UserError as error:
            problems.append(f"{run.path.name} did not start. {error}")
            prompter.tell(problems[-1])
            continue
        if (state := run.state()).status != "finished":
            problems.append(f"{run.path.name} {state.status}. {state.reason}")
        if state.status == "stopped":
            break
    return Series(series.path, tuple(problems))


def _ask_about_changes(planned: list[tuple[RunFolder, RunConfig]], prompter: Prompter) -> None:
    """A task that cannot be read is reported in its turn."""
    tasks = []
    for run, config in planned:
        with contextlib.suppress(UserError):
            state = run.state() if run.log_file.exists() else None
            if not state or state.status != "finished":
                tasks.append(choose_task(state.config if state else config))
    prompter.obtain_consent(tasks, confined=all(config.sandbox for _, config in planned))


def _launch(
    run: RunFolder,
    config: RunConfig,
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    prompter: Prompter,
) -> Launch | None:
    if not run.log_file.exists():
        kept = {"seed": config.seed, "allowed": config.allowed}
        config = validated(RunConfig, config.as_settings() | kept | dict(settings), name_of)
        return prepare_run(config, prompter, run.path)
    try:
        return prepare_resume(run, settings, name_of, prompter)
    except NothingLeftError:
        return None


def _lasting(model: str | None) -> str | None:
    return os.path.abspath(model) if model and os.path.isfile(model) else model
