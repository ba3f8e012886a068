"""A run: open the log, the broker and the model, race the teams, and record how it ended.

An engine always starts from the log, so a new run and a resumed one are the same.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from teamrace.engine.bus.commands import Command
from teamrace.engine.bus.inquiry import Answered, Inquiry
from teamrace.engine.bus.link import EngineLink, open_link
from teamrace.engine.cluster.connection import prepare_environment
from teamrace.engine.hosts.local_host import LocalHost, OpenModel
from teamrace.engine.hosts.team_host import TeamHandle, TeamHost
from teamrace.engine.record import events
from teamrace.engine.record.disk import Disk
from teamrace.engine.record.recorder import Listener, Recorder
from teamrace.engine.record.run_folder import Contact, RunFolder
from teamrace.engine.run.alerts import alerting
from teamrace.engine.run.command_handler import CommandHandler
from teamrace.engine.run.culling import Culler
from teamrace.engine.run.early_finish import has_reached_target, until_early_finish
from teamrace.engine.run.grading import grade
from teamrace.engine.run.inquiries import answer_inquiry
from teamrace.engine.run.log_team_store import LogTeamStore
from teamrace.engine.run.monitors import checkpoint_log, until_time_is_up, watch_disk
from teamrace.engine.run.rescoring import ready_task
from teamrace.engine.run.reviewer import Reviewer
from teamrace.engine.run.rounds import Rounds
from teamrace.engine.run.team_supervisor import TeamSupervisor
from teamrace.engine.run.verifier_recovery import VerifierRecovery
from teamrace.engine.run.viewer_requests import answer_questions, keep_pulse
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.task_groups import background, first_to_end, innermost
from teamrace.engine.teams.pause import TeamControl
from teamrace.engine.teams.team_store import TeamLocation
from teamrace.engine.threads import in_thread
from teamrace.engine.units import format_duration
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import sweep_scratch
from teamrace.verifiers.common.text import storable
from teamrace.verifiers.patches import Snapshot

_AT_TARGET = events.RunEnded(status="finished", reason="The target is reached.")
_SHORT_OF_TARGET = "Once graded, the best falls short of the target, so the race goes on."

_logger = logging.getLogger(__name__)


async def run_race(
    folder: RunFolder,
    open_model: OpenModel,
    stop: asyncio.Event,
    listener: Listener | None = None,
    broker: str | None = None,
    alerts: Sequence[str] = (),
) -> None:
    """Race in a folder that is locked, until the budget ends or `stop` is set."""
    sweep_scratch()
    async with contextlib.AsyncExitStack() as stack:
        log = folder.open_log()
        stack.push_async_callback(asyncio.to_thread, log.close)
        state = log.state()
        assert state
        await stack.enter_async_context(alerting(alerts, state, folder.path.name))
        link = await stack.enter_async_context(open_link(broker, state.run_id))
        folder.set_contact(
            Contact(pid=os.getpid(), run_id=state.run_id, broker=link.broker, token=link.token)
        )
        stack.callback(folder.set_contact, None)
        recorder = Recorder(log, state, Disk(folder.path), link.publish)
        recorder.disk.keep_reserve()
        recorder.listeners += [listener] if listener else []
        recorder.announce()
        race = _Race(folder, recorder, link)
        async with background(keep_pulse(link, recorder), answer_questions(link, folder, state)):
            recorder.end(await first_to_end(race.run(open_model), race.take_commands(stop)))


class _Race:
    _host: TeamHost
    _judge: Judge

    def __init__(self, folder: RunFolder, recorder: Recorder, link: EngineLink) -> None:
        self._folder = folder
        self._recorder = recorder
        self._state = recorder.state
        self._link = link
        self._supervisor = TeamSupervisor(self._state, self._new_team)
        self._recovery = VerifierRecovery(folder, recorder, self._supervisor, self._load_task)
        self._commands = CommandHandler(recorder, self._supervisor, self._recovery)
        recorder.listeners += [self._supervisor.follow, self._commands.follow]
        recorder.listeners += [Culler(recorder).follow] if self._state.config.cull else []

    async def run(self, open_model: OpenModel) -> events.RunEnded:
        emit, state = self._recorder.emit, self._state
        try:
            if not state.config.sandbox:
                await emit(
                    events.Notice(text="The sandbox is off: agents can do whatever you can.")
                )
            async with (
                background(watch_disk(self._recorder), checkpoint_log(self._recorder)),
                self._open_host(open_model) as host,
            ):
                self._host = host
                await self._load_task(state.task)
                await self._recovery.recover_on_resume()
                others = {key: info for key, info in host.infos.items() if key}
                await emit(events.ModelReady(model=host.infos[""], others=others))
                return await self._race_and_grade()
        except Exception as error:
            return events.RunEnded(status="failed", reason=_explain(error, self._folder))

    async def _race_and_grade(self) -> events.RunEnded:
        """A target counts only if the best still reaches it after the grading."""
        recorder = self._recorder
        rounds = Rounds(
            self._folder, recorder, self._supervisor, lambda: self._judge, self._reviewer()
        )
        while True:
            async with background(self._recovery.watch(), rounds.watch()):
                ending = await first_to_end(
                    self._race_teams(), self._watch_clock(), self._watch_best()
                )
            if ending.status != "finished":
                return ending
            recorder.clock.stop()
            await self._recovery.before_grading()
            await grade(self._folder, self._state, self._judge, recorder.emit, self._reviewer())
            if ending is not _AT_TARGET or has_reached_target(self._state):
                return ending
            await recorder.emit(events.Reopened(), events.Notice(text=_SHORT_OF_TARGET))
            recorder.clock.go_on()
            self._commands.reopen_race()

    def _reviewer(self) -> Reviewer | None:
        """Only patches are reviewed."""
        config, copy = self._state.config, self._state.paths.task_copy
        if not (config.review and copy):
            return None
        host = self._host
        return Reviewer(host.ask_model, host.infos[""], config, Snapshot(copy), config.seed)

    async def take_commands(self, stop: asyncio.Event) -> events.RunEnded:
        async with background(self._hear(stop)):
            await stop.wait()
        return events.RunEnded(status="stopped", reason="It was asked to stop.")

    async def _hear(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as inquiries:
            while True:
                command = await self._link.commands.get()
                if command.command == "ask":  # Its answer takes long, and others must not wait.
                    inquiries.create_task(self._obey(command, stop))
                else:
                    await self._obey(command, stop)

    async def _obey(self, command: Command, stop: asyncio.Event) -> None:
        answered = None
        try:
            if command.command == "stop":
                stop.set()
            elif self._state.status == "loading":
                raise UserError("The model is still loading.", "Try again in a moment.")
            elif command.command == "ask":
                answered = await self._ask(command.inquiry)
            else:
                await self._commands.carry_out(command)
            self._link.answer(command, answered=answered)
        except UserError as error:
            self._link.answer(command, error)

    async def _ask(self, inquiry: Inquiry | None) -> Answered:
        """Whatever goes wrong with a question, the race goes on."""
        if not inquiry:
            raise UserError("No question was given.", "Give an inquiry.")
        log = self._recorder.log
        try:
            return await answer_inquiry(log, self._state, inquiry, self._host.ask_copy)
        except UserError:
            raise
        except Exception as error:
            _logger.error("A question failed", exc_info=error)
            fix = f"The details are in {self._folder.engine_output}."
            raise UserError("The question failed.", fix) from None

    async def _race_teams(self) -> events.RunEnded:
        if self._state.time_is_up:
            return await self._watch_clock()
        await self._supervisor.run()
        self._commands.close_race()
        teams = self._state.teams
        if all(agent.doing == "lost" for team in teams for agent in team.agents):
            reason = f"Every agent kept crashing. {teams[0].activity[-1].text}"
            return events.RunEnded(status="failed", reason=reason)
        if self._state.config.drafting and self._state.best:
            return events.RunEnded(status="finished", reason="The draft has passed its check.")
        if any(team.stopped or team.lost for team in teams):
            return events.RunEnded(status="finished", reason="No agent is left at work.")
        return events.RunEnded(status="finished", reason="Every agent has spent its budget.")

    async def _watch_clock(self) -> events.RunEnded:
        await until_time_is_up(self._recorder)
        self._commands.close_race()
        return events.RunEnded(status="finished", reason="The time is up.")

    async def _watch_best(self) -> events.RunEnded:
        cause = await until_early_finish(self._recorder)
        self._commands.close_race()
        if cause == "target":
            return _AT_TARGET
        patience = format_duration(self._state.config.patience or 0)
        return events.RunEnded(status="finished", reason=f"No new best has come for {patience}.")

    def _open_host(self, open_model: OpenModel) -> AbstractAsyncContextManager[TeamHost]:
        state, emit, show = self._state, self._recorder.emit, self._link.show
        if state.config.ray:
            prepare_environment(state.config.ray)
            from teamrace.engine.cluster.cluster import open_cluster

            return open_cluster(state, self._folder.path, emit, show)
        host = LocalHost(state.config, state.task, self._folder.path, TeamLocation())
        host.pool.on_freeze = self._recorder.clock.freeze
        return host.opened(open_model, emit, show)

    async def _load_task(self, facts: events.TaskFacts) -> Judge:
        ready = await in_thread(lambda: ready_task(self._state))
        self._judge = await self._host.set_task(ready, facts)
        return self._judge

    def _new_team(self, number: int, control: TeamControl) -> TeamHandle:
        store = LogTeamStore(number, self._folder, self._recorder, self._link.show)
        return self._host.new_team(number, store, control)


def _explain(error: BaseException, folder: RunFolder) -> str:
    error = innermost(error)
    if isinstance(error, UserError):
        return str(error)
    _logger.error("The run failed", exc_info=error)
    return storable(f"{type(error).__name__}: {error}. The details are in {folder.engine_output}.")
