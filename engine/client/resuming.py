"""Check that a stored run can go on, and write the events with which it does."""

import contextlib
import os
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from teamrace.engine.bus.client import require_broker
from teamrace.engine.bus.commands import Command
from teamrace.engine.client.control import command_run
from teamrace.engine.client.new_run import debug_events
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.cluster import require_ray
from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.config.budget_names import BUDGETS
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.models.server.server_info import describe_server
from teamrace.engine.record import events
from teamrace.engine.record.fold import fold
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.alerts import require_alerts
from teamrace.engine.run.budget_changes import change_budget, spent_budget
from teamrace.engine.run.early_finish import has_reached_target, require_possible_finish
from teamrace.engine.run.engine_start import Launch
from teamrace.engine.run.rescoring import stored_task
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.drafting.draft_kinds import ready_for_agents
from teamrace.tasks.loading.catalogue import lasting_name
from teamrace.tasks.preparing.consent import as_stored
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import Tell, restore_snapshot
from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.setting import declared
from teamrace.verifiers.common.toml_file import validated
from teamrace.verifiers.sandbox.availability import require_sandbox
from teamrace.verifiers.sandbox.limits import Limits

_NEW_RUN = "`teamrace run --from` starts a new run from its best."


class NothingLeftError(UserError):
    """The run has finished, and was given no more budget."""


def prepare_resume(
    folder: RunFolder,
    settings: Mapping[str, Any],
    name_of: Callable[[str], str],
    prompter: Prompter,
) -> Launch | None:
    """Return what its next engine starts from. A run that is only paused goes on, and needs none.

    The app, the command line and the Python interface all resume a run through this.
    """
    groups = {key.partition(".")[0]: setting.group for key, setting in declared(RunConfig)}
    allowed = ["task", "trust", "finish", "alert"]
    allowed += [key for key in groups if groups[key] in ("budget", "machine")]
    for key in settings.keys() - set(allowed):
        if key in groups:
            raise UserError(f"{name_of(key)} cannot change once a run has begun.", _NEW_RUN)
        raise UserError(f"{name_of(key)} is not a setting.", suggest(key, allowed))
    if folder.engine_alive() and folder.state().pauses and settings.keys() <= {"trust"}:
        run_blocking(command_run(folder, Command(command="continue")))
        return None
    return prompter.with_consent(lambda: resume_run(folder, settings, name_of, prompter.tell))


def resume_run(
    folder: RunFolder, settings: Mapping[str, Any], name_of: Callable[[str], str], tell: Tell
) -> Launch:
    """`settings` may change the budget, and where the task, the model and the broker are."""
    folder.open_log().close()  # A newer format is refused before anything is written.
    lock = folder.lock()
    with contextlib.ExitStack() as on_error:
        on_error.callback(os.close, lock)
        state = folder.state()
        opening = _new_budget(state, settings, name_of)
        config = _config(state, {k: v for k, v in settings.items() if k != "finish"}, name_of)
        require_ray(config)
        require_alerts(config.alert)
        if not settings.get("finish"):
            _require_target_ahead(state, config, name_of)
        ready, copy = _task(folder, state, config, tell)
        config, model = _model(folder, state, config)
        config, notices = run_blocking(_surroundings(config, is_given="broker" in settings))
        stored = {
            "task": lasting_name(ready.task),
            **as_stored(ready.task, confined=config.sandbox),
        }
        resumed = events.RunResumed(
            run_id=state.run_id if state.paths.run == folder.path else secrets.token_hex(8),
            config=config.without_secrets().model_copy(update=stored),
            paths=events.Paths(run=folder.path, task_copy=copy, model=model),
        )
        opening += [resumed, *debug_events(config), *(events.Notice(text=text) for text in notices)]
        folder.amend(opening)
        on_error.pop_all()
    folder.enlist()
    return Launch(folder=folder.path, lock=lock, broker=config.broker, alerts=config.alert)


def _new_budget(
    state: RunState, settings: Mapping[str, Any], name_of: Callable[[str], str]
) -> list[events.AnyEvent]:
    """Return the events that change the budget, and apply them to `state`."""
    if state.config.drafting and state.winner:
        raise NothingLeftError("The draft has passed its check.", "It needs no more work.")
    budget = {key: settings[key] for key in BUDGETS if key in settings}
    if settings.get("finish") and budget:
        raise UserError("--finish ends the run now.", "Leave out the budget.")
    now = {"time": f"{max(state.raced - 0.001, 0.001):.3f}"} if settings.get("finish") else {}
    changes = (
        [change_budget(state, budget | now, name_of, is_ending=bool(now))] if budget or now else []
    )
    for change in changes:
        fold(state, change.model_copy(update={"elapsed": state.raced}))
    if now:
        return list(changes)
    if all(team.stopped for team in state.teams):
        raise UserError(
            "Every team of this run was stopped.", "`teamrace run --from` starts new ones."
        )
    if (budget or state.status == "finished") and (spent := spent_budget(state)):
        key, amount = spent
        kind = UserError if budget else NothingLeftError
        raise kind(f"The run has spent its {name_of(key)}, {amount}.", "Raise that to go on.")
    return list(changes)


def _require_target_ahead(
    state: RunState, config: RunConfig, name_of: Callable[[str], str]
) -> None:
    require_possible_finish(config, state.task, name_of)
    if state.status == "finished" and has_reached_target(
        state.model_copy(update={"config": config})
    ):
        raise NothingLeftError(
            f"The run has reached its target, {config.target}.",
            f"To go on, give a new {name_of('target')}, or set it to off.",
        )


def _config(
    state: RunState, settings: Mapping[str, Any], name_of: Callable[[str], str]
) -> RunConfig:
    if "server" in settings and not state.config.server:
        raise UserError("The run is on a local model, and keeps its model.", _NEW_RUN)
    values = state.config.model_dump()
    if not state.paths.run:  # Format 1 stored the default limits as if the user had set them.
        values["limits"] = {k: v for k, v in values["limits"].items() if v != getattr(Limits(), k)}
    if state.model and not state.config.server:  # A plan made now might have a smaller one.
        values["context"] = state.model.context
    for key in ("ray", "target", "patience"):
        if str(settings.get(key)).lower() == "off":
            settings = {**settings, key: None}
    return validated(
        RunConfig, values | {k: v for k, v in settings.items() if k not in BUDGETS}, name_of
    )


def _task(
    folder: RunFolder, state: RunState, config: RunConfig, tell: Tell
) -> tuple[ReadyTask, Path | None]:
    task = stored_task(config)
    if task.manifest.goal != state.task.goal or task.params != state.task.params:
        raise UserError("The task's goal or parameters are not those of the run.", "Put them back.")
    copy = None
    if isinstance(task, Repository):
        if not state.paths.task_copy:
            raise UserError("This run did not keep its copy of the repository.", _NEW_RUN)
        copy = restore_snapshot(folder.task_copy, state.paths.task_copy.name)
    return ready_for_agents(task, confined=config.sandbox, tell=tell, copy=copy), copy


def find_model(
    folder: RunFolder, state: RunState, settings: Mapping[str, Any], name_of: Callable[[str], str]
) -> RunConfig:
    """The run's config, once its model is known to be there. `settings` may say where it now is."""
    return _model(folder, state, _config(state, settings, name_of))[0]


def _model(folder: RunFolder, state: RunState, config: RunConfig) -> tuple[RunConfig, Path | None]:
    """Find the run's model again. It cannot change, since transcripts are in its tokens."""
    path = None
    if config.server:
        name = run_blocking(describe_server(config, all_needed=False)).name
    elif not config.model_is_here:
        name = (
            state.model.name
            if state.model and config.model == state.config.model
            else str(config.model)
        )
    else:
        from teamrace.engine.models.local.model_choice import find_again

        name, path, config = find_again(config, folder)
    if state.model and Path(name).name != Path(state.model.name).name:
        raise UserError(f"The run is on {state.model.name}, not on {name}.", _NEW_RUN)
    return config, path


async def _surroundings(config: RunConfig, *, is_given: bool) -> tuple[RunConfig, list[str]]:
    if config.sandbox:
        await require_sandbox()
    try:
        if config.broker:
            await require_broker(BrokerAddress.parse(config.broker))
    except UserError as error:
        if is_given:
            raise
        notice = f"{error.cause} The built-in one is used; --broker can give its password."
        return config.model_copy(update={"broker": None}), [notice]
    return config, []
