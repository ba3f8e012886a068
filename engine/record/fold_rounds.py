"""The part of the fold that ends and starts rounds."""

import statistics

from teamrace.engine.record import events
from teamrace.engine.record.state import Round, RoundMark, RunState, TeamState

MAX_MARKS = 200


def parent_of(started: events.RunStarted) -> events.Parent | None:
    """An older log names its parent only in its head start."""
    start = started.task.head_start
    return started.parent or (events.Parent(run=start.run) if start else None)


def end_round(state: RunState, event: events.RoundEnded) -> None:
    for team in state.teams:
        if not team.stopped:
            team.round_ended = event
            team.helped = True
            team.last_seq = event.seq


def start_round(state: RunState, event: events.RoundStarted) -> None:
    teams = [state.teams[number - 1] for number in event.teams]
    state.board.note_round(event)
    for team in teams:
        _start_afresh(team, event)
    marks = state.round_marks
    if len(marks) < MAX_MARKS and (not marks or marks[-1].number < event.number):
        tokens = statistics.fmean(team.spent.output_tokens for team in teams)
        dollars = statistics.fmean(team.spent.dollars for team in teams)
        marks.append(
            RoundMark(number=event.number, time=state.raced, tokens=tokens, dollars=dollars)
        )


def _start_afresh(team: TeamState, event: events.RoundStarted) -> None:
    team.last_seq = event.seq
    team.round_ended = None
    team.known_posts = []
    team.round = Round(
        number=event.number,
        seq=event.seq,
        ends_at=event.ends_at,
        hint=event.hint or team.round.hint,
        posts_before=team.posts,
        submissions_before=team.last_submission,
    )
    for agent in team.agents:
        agent.doing = "turn"
        agent.turns_before = agent.spent.turns
        agent.calls_left = 0
        agent.failed_turns = 0
        agent.idle_turns = 0
        agent.jobs = []
        agent.read_lately = []
        agent.just_read = []
