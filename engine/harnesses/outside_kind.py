"""An outside program as a kind of team member. It is started again until its budget ends."""

import asyncio
import contextlib
from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.agents.built_in_kind import system_prompt
from teamrace.engine.agents.dialogue import Dialogue
from teamrace.engine.agents.greeting import greeting
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.harnesses.gateway import Gateway
from teamrace.engine.harnesses.program_run import ProgramRun
from teamrace.engine.harnesses.programs import Program
from teamrace.engine.harnesses.team_commands import SOLO_TOOLS, TEAM_TOOLS, TeamCommands
from teamrace.engine.harnesses.turn_taker import TurnTaker
from teamrace.engine.models.protocol import Brief, RequestFailedError
from teamrace.engine.record import events
from teamrace.engine.task_groups import background, first_to_end, innermost
from teamrace.engine.teams.budget import Budget
from teamrace.engine.teams.given import Given
from teamrace.engine.teams.member import Workspace
from teamrace.engine.teams.team_resources import TeamResources
from teamrace.engine.tools.toolbox import Toolbox
from teamrace.verifiers.sandbox.runner import STATE_FOLDER
from teamrace.verifiers.sandbox.supervised import CommandResult

_RECORD_BYTES, _LOOK_SECONDS = 3000, 5


class ProgramCrashedError(RequestFailedError):
    """The program failed, or ended without taking a turn."""


@dataclass(frozen=True)
class OutsideKind:
    program: Program

    def brief(self, resources: TeamResources, spec: TeamSpec, given: Given) -> Brief:
        """The gateway adds this to the program's own prompt, so no compaction can lose it."""
        return Brief(system=system_prompt(resources, spec, given, has_shell=True), tools=[])

    def new_member(self, resources: TeamResources, brief: Brief) -> "_Member":
        return _Member(self.program, resources, brief)


@dataclass
class _Member:
    program: Program
    resources: TeamResources
    brief: Brief

    async def work(
        self, workspace: Workspace, budget: Budget, past: list[events.AnyEvent], *, afresh: bool
    ) -> None:
        await _finish_submissions(workspace, past)
        toolbox = Toolbox(workspace, TEAM_TOOLS if workspace.speaker.team_size > 1 else SOLO_TOOLS)
        dialogue = Dialogue(self.resources.model, toolbox, budget, self.resources.seed)
        dialogue.go_on_from(past, self.brief)
        commands = TeamCommands(toolbox)
        turns = TurnTaker(self.program, dialogue, self.brief.system, commands)
        try:
            async with asyncio.TaskGroup() as group:
                with contextlib.closing(Gateway(turns, commands, group)) as gateway:
                    shift = _Shift(self.program, dialogue, turns, gateway)
                    async with background(shift.keep_running(afresh=afresh)):
                        spent = await turns.budget_end
                    await commands.late_results()
            await dialogue.end(spent)
        except ExceptionGroup as errors:
            raise innermost(errors) from None
        finally:
            dialogue.close()


@dataclass
class _Shift:
    """A member's work from one start to its end, or to a crash."""

    program: Program
    dialogue: Dialogue
    turns: TurnTaker
    gateway: Gateway
    _turns_at_message: int = 0
    _was_full: bool = False

    async def keep_running(self, *, afresh: bool) -> None:
        workspace, ending = self.dialogue.workspace, "was stopped with the run"
        while not await self.turns.ends_here():
            goes_on = not afresh and await asyncio.to_thread(self._has_session)
            if goes_on:
                message = await self._back_to_work(ending)
            else:
                message = await greeting(self.dialogue, "", _RECORD_BYTES, has_files=True)
            self._turns_at_message, afresh = self.dialogue.budget.spent.turns, False
            self._run = ProgramRun(self.program, workspace, self.gateway, self._after_idle)
            running = self._run.run(self.dialogue.model.info.context, message, goes_on=goes_on)
            ending = self._judge_ending(await first_to_end(running, self._watch_for_silence()))

    def _has_session(self) -> bool:
        home = self.dialogue.workspace.folder.root / STATE_FOLDER
        return bool(self.program.sessions) and any(home.glob(self.program.sessions))

    def _judge_ending(self, result: CommandResult | None) -> str:
        """Return what the agent is told of it. Raises ProgramCrashedError."""
        if result is None:
            self._require_progress("sent no request")
            return "was silent for too long"
        self._require_progress(result.ending)
        if result.stopped_at or result.machine_fault:
            return result.ending
        if result.exit_code and not self.turns.was_full:
            raise self._crash(result.ending)
        return ""

    def _require_progress(self, ending: str) -> None:
        """A program whose context is full gets one more start, in which to compact it."""
        is_stuck = self.dialogue.budget.spent.turns == self._turns_at_message
        if is_stuck and (self._was_full or not self.turns.was_full):
            raise self._crash(f"{ending}, and took no turn")
        self._was_full = is_stuck

    def _crash(self, ending: str) -> ProgramCrashedError:
        text = f"Its program {ending}."
        if output := self._run.last_output.strip():
            text += f" It last wrote: {output}"
        return ProgramCrashedError(text)

    async def _after_idle(self) -> str:
        if await self.turns.ends_here():
            await asyncio.Future()
        self._require_progress("stopped working")
        self._turns_at_message = self.dialogue.budget.spent.turns
        return await self._back_to_work("")

    async def _back_to_work(self, ending: str) -> str:
        self.turns.was_sent_back = True
        text = prompts.render("back_to_work", ending=ending)
        return f"{text}\n{await self.dialogue.status.text(0)}".strip()

    async def _watch_for_silence(self) -> None:
        """A program's commands have no time limit of ours, so one that hangs ends the program."""
        workspace = self.dialogue.workspace
        longest = workspace.task.manifest.limits.longest
        self.gateway.reset_idle_time()
        while self.gateway.idle_seconds < longest:
            await asyncio.sleep(min(_LOOK_SECONDS, longest))
            if workspace.agent in workspace.sandbox.pool.waiting(workspace.speaker.team):
                self.gateway.reset_idle_time()


async def _finish_submissions(workspace: Workspace, past: list[events.AnyEvent]) -> None:
    """A program does not repeat a command after a kill, so what it had submitted is judged here."""
    verdicts = {e.submission: e for e in past if isinstance(e, events.VerdictGiven)}
    for event in past:
        if isinstance(event, events.Submission):
            verdict = verdicts.get(event.id)
            if not verdict or (verdict.pending and verdict.valid):
                await workspace.submissions.finish_begun([event, *filter(None, [verdict])])
