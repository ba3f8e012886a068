"""A run: open the log, the broker and the model, race the teams, and record how it ended."""

import asyncio
import contextlib
import logging
import os
import secrets
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from teamrace.engine.agents.submissions import Judge
from teamrace.engine.agents.team import Track, run_team
from teamrace.engine.bus.link import open_link
from teamrace.engine.config import RunConfig
from teamrace.engine.models.protocol import Model
from teamrace.engine.record import events
from teamrace.engine.record.recorder import Listener, Recorder
from teamrace.engine.record.run_folder import Contact, RunFolder
from teamrace.tasks.baseline import Baseline
from teamrace.tasks.ready import ReadyTask
from teamrace.tasks.task import Task
from teamrace.verifiers.errors import UserError
from teamrace.verifiers.sandbox.quiet import Quiet

OpenModel = Callable[[events.Emit, events.Show], AbstractAsyncContextManager[Model]]

_logger = logging.getLogger(__name__)


async def run_race(
    config: RunConfig,
    ready: ReadyTask,
    baseline: Baseline,
    folder: RunFolder,
    open_model: OpenModel,
    stop: asyncio.Event | None = None,
    listener: Listener | None = None,
) -> None:
    """Race in a folder that was just created, until the budget ends or `stop` is set."""
    stop = stop or asyncio.Event()
    run_id, token = secrets.token_hex(8), secrets.token_urlsafe(24)
    async with contextlib.AsyncExitStack() as stack:
        log = stack.enter_context(folder.open_log())
        link = await stack.enter_async_context(open_link(config.broker, run_id, token, stop.set))
        folder.set_contact(Contact(pid=os.getpid(), run_id=run_id, broker=link.broker, token=token))
        stack.callback(folder.set_contact, None)
        emit = Recorder(log, link, listener).emit
        await emit(_started(run_id, config, ready.task, baseline))
        async with asyncio.TaskGroup() as group:
            race = group.create_task(
                _race(config, ready, baseline, folder, open_model, emit, link.show)
            )
            stopping = group.create_task(stop.wait())
            await asyncio.wait([race, stopping], return_when=asyncio.FIRST_COMPLETED)
            race.cancel()
            stopping.cancel()
        stopped = events.RunEnded(status="stopped", reason="It was asked to stop.")
        await emit(stopped if race.cancelled() else race.result())


def _started(run_id: str, config: RunConfig, task: Task, baseline: Baseline) -> events.RunStarted:
    floor = task.manifest.floor
    if baseline.score is not None and task.origin != "teamrace":  # These state none of their own.
        floor = baseline.score if task.repository else min(floor, baseline.score)
    facts = events.TaskFacts(
        name=task.name,
        goal=task.manifest.goal,
        floor=floor,
        params=task.params,
        best_known=task.best_known,
        baseline=baseline,
        less_protected=task.manifest.less_protected,
    )
    # Spelled out, so that the log means the same if the defaults ever change.
    stored = config.without_secrets().model_copy(
        update={"team": config.groups, "teams": None, "team_size": None, "time": config.seconds}
    )
    return events.RunStarted(run_id=run_id, config=stored, task=facts)


async def _race(
    config: RunConfig,
    ready: ReadyTask,
    baseline: Baseline,
    folder: RunFolder,
    open_model: OpenModel,
    emit: events.Emit,
    show: events.Show,
) -> events.RunEnded:
    try:
        if not config.sandbox:
            await emit(events.Notice(text="The sandbox is off: agents can do whatever you can."))
        async with open_model(emit, show) as model:
            await emit(events.ModelReady(model=model.info))
            quiet = Quiet()
            if model.info.device != "GPU" or ready.task.manifest.gpu:  # It shares their device.
                quiet.holds.add(model.hold)
            # The verifier has a sandbox of its own, so that it never waits for agents' commands.
            for_agents, for_verifier = (ready.sandbox([folder.path], quiet) for _ in range(2))
            verifier = ready.verifier(for_verifier, timed=baseline.timed)
            track = Track(
                ready=ready,
                model=model,
                sandbox=for_agents,
                judge=Judge(ready.task, verifier, baseline),
                prices=config.prices,
                seed=config.seed,
                emit=emit,
                show=show,
            )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(config.seconds) as clock, asyncio.TaskGroup() as teams:
                    for number, spec in enumerate(config.specs, start=1):
                        teams.create_task(run_team(number, spec, folder.team(number), track))
    except Exception as error:
        return events.RunEnded(status="failed", reason=_explain(error, folder))
    reason = "The time is up." if clock.expired() else "Every agent has spent its budget."
    return events.RunEnded(status="finished", reason=reason)


def _explain(error: BaseException, folder: RunFolder) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, UserError):
        return str(error)
    _logger.error("The run failed", exc_info=error)
    return f"{type(error).__name__}: {error}. The details are in {folder.engine_output}."
