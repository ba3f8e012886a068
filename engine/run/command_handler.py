"""Carry out a person's commands, and stop at their breakpoints."""

from teamrace.engine.bus.commands import Command
from teamrace.engine.config.config_file import in_words
from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.run.budget_changes import change_budget
from teamrace.engine.run.inquiries import team_of
from teamrace.engine.run.team_supervisor import TeamSupervisor
from teamrace.engine.run.verifier_recovery import VerifierRecovery
from teamrace.engine.teams.forum import MAX_BODY, MAX_TITLE
from teamrace.verifiers.common.errors import UserError

_BREAKS: dict[events.Breakpoint, str] = {
    "invalid": "an invalid verdict",
    "error": "a tool error",
    "best": "a new best",
}


class CommandHandler:
    def __init__(
        self, recorder: Recorder, supervisor: TeamSupervisor, recovery: VerifierRecovery
    ) -> None:
        self._recorder = recorder
        self._state = recorder.state
        self._supervisor = supervisor
        self._recovery = recovery
        self._is_grading = False

    def close_race(self) -> None:
        """Call it the moment that the race is over, so that no command is taken and ignored."""
        self._is_grading = True

    def reopen_race(self) -> None:
        self._is_grading = False

    async def carry_out(self, command: Command) -> None:
        if self._is_grading and command.command not in ("continue", "shell"):
            raise UserError(
                "The race is over, and its answers are being graded.",
                "When the run has ended, `teamrace resume` can give it more budget.",
            )
        emit = self._recorder.emit
        match command.command:
            case "pause":
                await self._pause()
            case "continue":
                await self._go_on()
            case "step":
                await (emit(events.Stepped()) if self._state.pauses else self._pause())
            case "break":
                await emit(events.BreakpointsSet(breakpoints=command.breakpoints))
            case "budget" if command.budget:
                team = None if command.team is None else self._team(command)
                await emit(change_budget(self._state, command.budget, in_words, team))
            case "budget":
                raise UserError("No budget was given.", "Give at least one.")
            case "stop_team":
                await emit(events.TeamStopped(team=self._team(command).number))
            case "hint":
                await self._hint(command)
            case "next_round":
                await emit(self._end_of_round(command.body.strip()))
            case "shell":
                team = self._team(command)
                agent = min(max(1, command.agent or 1), team.spec.size)
                await emit(events.ShellOpened(team=team.number, agent=agent))
            case "retake":
                self._retake(command)
            case "rescore":
                await self._pause()
                self._recovery.rescore_all()

    def follow(self, state: RunState, event: events.AnyEvent) -> None:
        if self._is_grading or not state.breakpoints:
            return
        if (hit := _breakpoint(state, event)) in state.breakpoints:
            text = f"Paused at {_BREAKS[hit]} of agent {event.agent}, team {event.team}."
            self._recorder.follow_with(events.Paused(cause="person", text=text))

    async def _pause(self) -> None:
        if "person" not in self._state.pauses:
            await self._recorder.emit(events.BY_A_PERSON)

    async def _go_on(self) -> None:
        pauses = dict(self._state.pauses)
        if "person" in pauses:
            await self._recorder.emit(events.Continued(cause="person"))
        if "verifier" in pauses:
            self._recovery.go_on()
        if pauses and not pauses.keys() & {"person", "verifier"}:
            raise UserError("The run cannot go on yet.", " ".join(pauses.values()))

    async def _hint(self, command: Command) -> None:
        if not 0 < len(command.title.strip()) <= MAX_TITLE or len(command.body) > MAX_BODY:
            limits = f"A title has 1 to {MAX_TITLE} characters, and a body up to {MAX_BODY:,}."
            raise UserError("The hint has no title, or is too long.", limits)
        if command.team is None and command.agent is None:
            teams = self._supervisor.racing
        else:
            teams = [self._team(command).number]
            team = team_of(self._state, teams[0], command.agent)
            if command.agent and team.agents[command.agent - 1].ended:
                raise UserError(f"Agent {command.agent} is not at work.", "Choose another.")
        if not teams:
            raise UserError("No team is racing now.", "Try again when one is.")
        for number in teams:
            if command.team or number in self._supervisor.racing:  # It may have ended meanwhile.
                await self._supervisor.hint(number, command.title, command.body, command.agent)

    def _end_of_round(self, hint: str) -> events.RoundEnded:
        if self._state.task.graded_at_deadline or self._state.config.drafting:
            raise UserError("This run has no best to start a round from.", "Let it finish first.")
        if len(hint) > MAX_BODY:
            raise UserError("The hint is too long.", f"Write up to {MAX_BODY:,} characters.")
        return events.RoundEnded(hint=hint)

    def _retake(self, command: Command) -> None:
        team = self._team(command)
        number = command.agent or 1
        if not 1 <= number <= team.spec.size:
            raise UserError(f"There is no agent {number}.", f"Choose from 1 to {team.spec.size}.")
        if not team.spec.is_built_in:
            raise UserError("An outside program keeps its own transcript.", "Restart it instead.")
        agent = team.agents[number - 1]
        if agent.doing != "paused":
            raise UserError("The agent is not paused.", "Pause the run, and let its turn end.")
        turns = Query(team=team.number, agent=number, types=["turn"], after=agent.started_seq)
        if not self._recorder.log.fields(turns):
            raise UserError("Its transcript has no turn yet.", "Let it take one first.")
        self._supervisor.retake(team, number)

    def _team(self, command: Command) -> TeamState:
        teams = self._state.teams
        if command.team is None or not 1 <= command.team <= len(teams):
            raise UserError(f"There is no team {command.team}.", f"Choose from 1 to {len(teams)}.")
        if (team := teams[command.team - 1]).stopped:
            raise UserError(f"Team {team.number} was stopped.", "That is for good.")
        return team


def _breakpoint(state: RunState, event: events.AnyEvent) -> events.Breakpoint | None:
    match event:
        case events.ToolResult(ok=False):
            return "error"
        case events.VerdictGiven(stage="live" | "confirm", valid=False):
            return "invalid"
        case events.VerdictGiven(stage="live" | "confirm") if state.best:
            return "best" if state.best.seq == event.seq else None
    return None
