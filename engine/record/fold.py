"""The fold: how each event changes a run's state."""

from collections.abc import Iterable
from typing import TypeVar

from teamrace.engine.record import events
from teamrace.engine.record.activity import Activity, Kind, summarise
from teamrace.engine.record.fold_progress import fold_progress
from teamrace.engine.record.fold_rounds import end_round, parent_of, start_round
from teamrace.engine.record.fold_scores import clear_scores, fold_review, fold_verdict, new_board
from teamrace.engine.record.state import (
    AgentState,
    Round,
    RunState,
    Status,
    TeamState,
)

MAX_ACTIVITY, MAX_NOTICES = 60, 20

Item = TypeVar("Item")


def fold(state: RunState | None, event: events.AnyEvent) -> RunState:
    """The state after `event`. It updates `state` in place, since a copy per event is too slow."""
    if isinstance(event, events.RunStarted):
        return _begin(event)
    if state is None:
        raise ValueError("a run's first event must be run_started")
    state.raced = state.elapsed(event.time) if event.elapsed is None else event.elapsed
    state.seq, state.time = event.seq, event.time
    if event.team:
        _fold_team_event(state, state.teams[event.team - 1], event)
    else:
        _fold_run_event(state, event)
    return state


def _begin(event: events.RunStarted) -> RunState:
    teams = [
        TeamState(number=number, spec=spec, agents=[AgentState() for _ in range(spec.size)])
        for number, spec in enumerate(event.config.specs, start=1)
    ]
    parent = parent_of(event)
    for team in teams:
        team.round = Round(ends_at=1 / team.spec.rounds, hint=parent.hint if parent else "")
    board = new_board(event.task, is_repository=event.config.is_repository)
    return RunState(
        run_id=event.run_id,
        config=event.config,
        task=event.task,
        paths=event.paths,
        teams=teams,
        board=board,
        best=board.best,
        seq=event.seq,
        time=event.time,
        began=event.time,
        parent=parent,
    )


def _fold_run_event(state: RunState, event: events.AnyEvent) -> None:
    match event:
        case events.RunResumed():
            state.run_id = event.run_id
            state.config = event.config
            state.paths = event.paths
            state.engine_seq = event.seq
            state.notices = []
            _enter(state, "loading")
            _wake(state.teams, "paused", "lost")
        case events.ModelReady():
            state.status = "running"
            state.model = event.model
            state.other_models = event.others
        case events.Notice():
            _fold_notice(state, event)
        case events.Reopened():
            state.is_grading = False
        case events.RunEnded():
            _enter(state, event.status, event.reason)
            _charge_all_time(state)
        case events.Paused():
            state.pauses[event.cause] = event.text
        case events.Continued():
            _end_pause(state, event.cause)
        case events.Stepped():
            _wake(state.teams, "paused")
        case events.BreakpointsSet():
            state.breakpoints = event.breakpoints
        case events.BudgetChanged():
            _fold_budget(state, event)
        case events.Culled():
            _fold_cull(state, event)
        case _:
            _fold_scores_of_the_run(state, event)


def _fold_scores_of_the_run(state: RunState, event: events.AnyEvent) -> None:
    match event:
        case events.RoundEnded():
            end_round(state, event)
        case events.RoundStarted():
            start_round(state, event)
            for number in event.teams:
                _note_activity(state.teams[number - 1], event)
        case events.ScoresCleared():
            clear_scores(state, event)
        case events.Reviewed():
            fold_review(state, event)
        case events.Combined():
            state.board.note_union(event)


def _fold_notice(state: RunState, notice: events.Notice) -> None:
    if notice.is_grading:
        state.is_grading = not state.ended
    else:
        _append(state.notices, notice.text, MAX_NOTICES)


def _end_pause(state: RunState, cause: events.PauseCause) -> None:
    state.pauses.pop(cause, None)
    if cause == "verifier":
        state.failed_in_a_row = 0
    if not state.pauses:
        _wake(state.teams, "paused")


def _enter(state: RunState, status: Status, reason: str = "") -> None:
    """An engine starts or ends, so what the last one was in the middle of is over."""
    state.status = status
    state.reason = reason
    state.is_grading = False
    state.pauses = {}


def _fold_team_event(state: RunState, team: TeamState, event: events.AnyEvent) -> None:
    team.last_seq = event.seq
    score, rank = None, None
    match event:
        case events.TeamStarted():
            team.started_seq = event.seq
        case events.TeamPlaced():
            team.node, team.disk = event.node, event.disk
        case events.TeamStopped():
            team.stopped = team.helped = True
        case events.BudgetChanged():
            team.helped = True
            _fold_budget(state, event)
        case events.Post():
            team.posts += 1
            team.helped |= event.agent is None
        case events.ShellOpened():
            team.helped = True
        case events.Submission():
            team.last_submission = max(team.last_submission, event.id)
            state.board.take(event)
        case events.MachineUsed():
            team.cpu_seconds += event.cpu_seconds
            team.waited_seconds += event.waited_seconds
        case events.VerdictGiven():
            score, rank = event.score, fold_verdict(state, team, event)
        case _ if event.agent:
            _fold_agent_event(state, team, team.agents[event.agent - 1], event)
    fold_progress(team, event, is_gain=rank is not None)
    if state.config.drafting:  # A draft only passes or fails.
        _note_activity(team, event)
    else:
        _note_activity(team, event, rank, score)


def _note_activity(
    team: TeamState, event: events.AnyEvent, rank: Kind | None = None, score: float | None = None
) -> None:
    for kind, text in summarise(event):
        line = Activity(seq=event.seq, agent=event.agent, kind=rank or kind, text=text, score=score)
        _append(team.activity, line, MAX_ACTIVITY)


def _fold_agent_event(
    state: RunState, team: TeamState, agent: AgentState, event: events.AnyEvent
) -> None:
    match event:
        case events.Message(kind="start"):
            agent.started_seq = event.seq
            agent.contexts += 1
            if event.is_retake:
                agent.doing = "turn"
                team.helped = True
        case events.Message(kind="hint") if agent.doing == "done":  # A change to its draft.
            agent.doing = "turn"
        case events.Turn():
            for spent in (agent.spent, team.spent, state.spent):
                spent.add(event)
            _charge_time(state, team, agent)
            agent.calls_left = len(event.reply.calls)
            agent.doing = "tool" if agent.calls_left else "turn"
        case events.ToolResult():
            agent.calls_left -= 1
            agent.doing = "tool" if agent.calls_left else "turn"
        case events.JobStarted():
            agent.last_job, agent.jobs = event.id, [*agent.jobs, event.id]
        case events.JobEnded():
            agent.jobs = [job for job in agent.jobs if job != event.id]
        case events.AgentPaused():
            agent.doing = "paused"
        case events.AgentEnded():
            agent.doing = "done"
        case events.AgentCrashed(lost=True):
            agent.doing = "lost"


def _fold_budget(state: RunState, event: events.BudgetChanged) -> None:
    state.config = event.config
    _give_specs(state, event)


def _fold_cull(state: RunState, event: events.Culled) -> None:
    state.checkpoints += 1
    for team in (state.teams[number - 1] for number in event.teams):
        team.stopped = team.culled = True
        team.last_seq = event.seq
    _give_specs(state, event)


def _give_specs(state: RunState, event: events.BudgetChanged | events.Culled) -> None:
    for number, spec in event.specs.items():
        state.teams[number - 1].spec = spec
    _wake((state.teams[number - 1] for number in event.specs), "done")


def _charge_time(state: RunState, team: TeamState, agent: AgentState) -> None:
    if rate := team.spec.dollars_a_second:
        for spent in (agent.spent, team.spent, state.spent):
            spent.dollars += rate * (state.raced - agent.paid_until)
        agent.paid_until = state.raced


def _charge_all_time(state: RunState) -> None:
    for team in state.teams:
        for agent in team.agents:
            _charge_time(state, team, agent)


def _wake(teams: Iterable[TeamState], *doing: str) -> None:
    for team in teams:
        for agent in team.agents:
            if agent.doing in doing:
                agent.doing = "turn"


def _append(items: list[Item], item: Item, limit: int) -> None:
    items.append(item)
    del items[:-limit]
