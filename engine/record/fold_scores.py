"""The part of the fold that gives verdicts to the scoreboard, and keeps what screens show of it."""

from teamrace.engine.record import events
from teamrace.engine.record.activity import Kind
from teamrace.engine.record.state import RunState, Standing, Step, TeamState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.tasks.definition.manifest import beats

MAX_HISTORY = 200
_VERDICT_LINES = ("valid", "invalid", "team_best", "run_best")


def new_board(task: events.TaskFacts, *, is_repository: bool) -> Scoreboard:
    """A scoreboard that has only the race's starting points."""
    board = Scoreboard(goal=task.goal, is_ratio=task.baseline.is_ratio)
    is_noisy = task.baseline.needs_confirming
    if is_repository and task.baseline.score is not None:
        board.baseline = Candidate(origin="baseline", score=task.baseline.score, varies=is_noisy)
    if start := task.head_start:
        board.head_start = Candidate(
            origin="head_start",
            score=start.score,
            file=start.file,
            sha256=start.sha256,
            varies=start.varies or is_noisy,
            checks=start.checks,
            memory=start.memory,
        )
    return board


def fold_verdict(state: RunState, team: TeamState, verdict: events.VerdictGiven) -> Kind | None:
    """Return whether it is a new best of the team or of the run."""
    if verdict.stage == "remeasure" or verdict.corrects:
        _fold_correction(state, team, verdict)
        return None
    _count(state, team, verdict)
    _note_valid(state, team, verdict)
    board = state.board
    board.take(verdict)
    team.agents[verdict.agent - 1].best = board.best_of(team.number, verdict.agent)
    if not _advance(state, team, board.best_of(team.number)):
        return None
    return "run_best" if _advance(state, state, board.best) else "team_best"


def fold_review(state: RunState, event: events.Reviewed) -> None:
    """The run pays for a review. No team does, so that arms still spend alike."""
    state.spent.charge(event.usage, event.dollars)
    state.board.note_review(event.sha256, event.review)
    _copy_bests(state, state.teams)
    for team in state.teams:
        team.last_seq = event.seq
    for holder in (state, *state.teams):
        holder.history = _history_up_to_best(state, holder, holder.history)


def clear_scores(state: RunState, event: events.ScoresCleared) -> None:
    before = state.board
    state.task = event.task or state.task
    state.board = new_board(state.task, is_repository=state.config.is_repository)
    state.board.pending = before.pending
    state.board.reviews = before.reviews
    state.board.starts = before.starts
    state.history = []
    for team in state.teams:
        team.last_seq = state.seq
        team.history = []
    _copy_bests(state, state.teams)
    if not event.task:
        state.board.unjudged = before.unjudged
        return
    # Every submission gets a new verdict, so all that came from the old ones goes.
    state.unseen = None
    state.failed_in_a_row = 0
    for team in state.teams:
        team.submissions = team.valid = team.failures = 0
        team.practice = None
        team.activity = [line for line in team.activity if line.kind not in _VERDICT_LINES]
        for agent in team.agents:
            agent.last_valid = agent.last_valid_id = 0


def _count(state: RunState, team: TeamState, verdict: events.VerdictGiven) -> None:
    """Keep the team's tallies. The scoreboard must not have taken the verdict yet."""
    board = state.board
    has_failed = verdict.outcome == "failure"
    if board.is_stale(verdict):
        return
    team.failures += has_failed
    if verdict.stage in ("final", "unseen"):
        return
    # Formats 1 and 2 do not reset the counts before they score again.
    is_first = verdict.stage == "rescore" and bool(state.task.scorer)
    is_first |= verdict.stage == "live" and verdict.path in board.pending
    if verdict.path in board.unjudged:
        team.valid += verdict.valid
    elif is_first:
        team.submissions += 1
        team.valid += verdict.valid
    elif verdict.stage == "confirm" and not verdict.valid:
        team.valid -= 1
    if not has_failed:
        state.failed_in_a_row = 0
    elif verdict.stage != "rescore":
        state.failed_in_a_row += 1


def _note_valid(state: RunState, team: TeamState, verdict: events.VerdictGiven) -> None:
    """Keep what the hidden cases need, and what they gave."""
    agent = team.agents[verdict.agent - 1]
    if verdict.stage == "unseen":
        state.unseen = verdict
    elif verdict.score is not None and verdict.stage != "final":
        if verdict.submission >= agent.last_valid_id:
            agent.last_valid = verdict.seq
            agent.last_valid_id = verdict.submission
        if state.task.graded_at_deadline and beats(state.task.goal, verdict.score, team.practice):
            team.practice = verdict.score


def _advance(state: RunState, holder: Standing, best: Candidate | None) -> bool:
    """Add a step to the holder's history if that is a new best, and return whether it is."""
    if best is None or best == holder.best:
        return False
    holder.best = best
    if len(holder.history) >= MAX_HISTORY:
        del holder.history[1::2]
    holder.history.append(_step(state, holder, best))
    return True


def _fold_correction(state: RunState, team: TeamState, verdict: events.VerdictGiven) -> None:
    """A candidate may fall, and a fresh baseline may move every team's timings."""
    scale = state.board.scale
    state.board.take(verdict)
    factor = state.board.scale / scale
    teams = [team] if factor == 1 else state.teams
    _copy_bests(state, teams)
    for holder in (state, *teams):
        steps = [step.model_copy(update={"score": step.score * factor}) for step in holder.history]
        holder.history = _history_up_to_best(state, holder, steps)


def _copy_bests(state: RunState, teams: list[TeamState]) -> None:
    state.best = state.board.best
    for team in teams:
        team.best = state.board.best_of(team.number)
        for number, agent in enumerate(team.agents, start=1):
            agent.best = state.board.best_of(team.number, number)


def _history_up_to_best(state: RunState, holder: Standing, steps: list[Step]) -> list[Step]:
    """The steps that are still worse than the holder's best, and then that best."""
    best = holder.best
    if not best or best.origin != "submission":
        return []
    earlier = [step for step in steps if step.seq < best.seq]
    own = next((step for step in steps if step.seq == best.seq), None)
    last = own.model_copy(update={"score": best.score}) if own else _step(state, holder, best)
    return [*(step for step in earlier if beats(state.task.goal, best.score, step.score)), last]


def _step(state: RunState, holder: Standing, best: Candidate) -> Step:
    return Step(
        seq=best.seq,
        score=best.score,
        time=state.raced,
        tokens=holder.spent.output_tokens,
        dollars=holder.spent.dollars,
    )
