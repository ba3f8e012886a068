"""The fold: a bounded summary of a run, made from its events and nothing else."""

from pathlib import PurePosixPath
from typing import Literal, TypeVar

from pydantic import BaseModel

from teamrace.engine.config import RunConfig, TeamSpec
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.record import events
from teamrace.engine.record.activity import Activity, Kind, summarise
from teamrace.tasks.manifest import beats

MAX_ACTIVITY, MAX_HISTORY, MAX_NOTICES = 60, 200, 20

Status = Literal["loading", "running"] | events.Ending
Item = TypeVar("Item")


class Spent(BaseModel):
    turns: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0

    def add(self, turn: events.Turn) -> None:
        usage = turn.reply.usage
        self.turns += 1
        self.input_tokens += usage.input_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.dollars += turn.dollars

    def share_of(self, spec: TeamSpec) -> float:
        """How far one agent is through the budget that it will reach first."""
        pairs = (
            (self.turns, spec.turns),
            (self.output_tokens, spec.tokens),
            (self.dollars, spec.dollars),
        )
        return max((used / budget for used, budget in pairs if budget), default=0)


class Best(Frozen):
    score: float
    team: int
    agent: int
    seq: int
    file: str
    """Relative to the run's folder."""
    sha256: str


class AgentState(BaseModel):
    doing: Literal["turn", "tool", "done"] = "turn"
    calls_left: int = 0
    spent: Spent = Spent()


class Standing(BaseModel):
    """What a team and a whole run both have."""

    best: Best | None = None
    history: list[tuple[float, float]] = []
    """Seconds into the race, and the best score from then on."""
    spent: Spent = Spent()

    @property
    def best_score(self) -> float | None:
        return self.best.score if self.best else None


class TeamState(Standing):
    number: int
    spec: TeamSpec
    agents: list[AgentState]
    submissions: int = 0
    valid: int = 0
    failures: int = 0
    """Of the verifier itself."""
    posts: int = 0
    activity: list[Activity] = []
    last_seq: int = 0

    @property
    def done(self) -> bool:
        return all(agent.doing == "done" for agent in self.agents)


class RunState(Standing):
    run_id: str
    config: RunConfig
    task: events.TaskFacts
    teams: list[TeamState]
    seq: int
    time: float
    race_started: float | None = None
    status: Status = "loading"
    reason: str = ""
    model: ModelInfo | None = None
    notices: list[str] = []

    @property
    def ended(self) -> bool:
        return self.status not in ("loading", "running")

    def elapsed(self, now: float | None = None) -> float:
        """Seconds of racing, up to the last event or, in a live run, up to `now`."""
        if self.race_started is None:
            return 0
        return max(0, (self.time if self.ended or now is None else now) - self.race_started)

    def budget_share(self, now: float | None = None) -> float:
        shares = [
            1 if agent.doing == "done" else agent.spent.share_of(team.spec)
            for team in self.teams
            for agent in team.agents
        ]
        seconds = self.config.seconds
        return min(1, max(sum(shares) / len(shares), self.elapsed(now) / seconds if seconds else 0))

    def ranking(self) -> list[TeamState]:
        """Best first. A tie goes to the team that got there first."""
        sign = -1 if self.task.goal == "max" else 1
        return sorted(
            self.teams,
            key=lambda team: (0, sign * team.best.score, team.best.seq) if team.best else (1, 0, 0),
        )


def team_folder(team: int) -> PurePosixPath:
    """Relative to the run's folder."""
    return PurePosixPath("teams", str(team))


def fold(state: RunState | None, event: events.AnyEvent) -> RunState:
    """The state after `event`. It updates `state` in place, since a copy per event is too slow."""
    if isinstance(event, events.RunStarted):
        return _begin(event)
    if state is None:
        raise ValueError("a run's first event must be run_started")
    state.seq, state.time = event.seq, event.time
    match event:
        case events.ModelReady():
            state.status, state.model, state.race_started = "running", event.model, event.time
        case events.Notice():
            _append(state.notices, event.text, MAX_NOTICES)
        case events.RunEnded():
            state.status, state.reason = event.status, event.reason
        case _ if event.team and event.agent:
            _fold_agent_event(state, state.teams[event.team - 1], event.agent, event)
    return state


def _begin(event: events.RunStarted) -> RunState:
    teams = [
        TeamState(number=number, spec=spec, agents=[AgentState() for _ in range(spec.size)])
        for number, spec in enumerate(event.config.specs, start=1)
    ]
    return RunState(
        run_id=event.run_id,
        config=event.config,
        task=event.task,
        teams=teams,
        seq=event.seq,
        time=event.time,
    )


def _fold_agent_event(
    state: RunState, team: TeamState, number: int, event: events.AnyEvent
) -> None:
    agent = team.agents[number - 1]
    team.last_seq = event.seq
    score, rank = None, None
    match event:
        case events.Turn():
            for spent in (agent.spent, team.spent, state.spent):
                spent.add(event)
            agent.calls_left = len(event.reply.calls)
            agent.doing = "tool" if agent.calls_left else "turn"
        case events.ToolResult():
            agent.calls_left -= 1
            agent.doing = "tool" if agent.calls_left else "turn"
        case events.AgentEnded():
            agent.doing = "done"
        case events.Post():
            team.posts += 1
        case events.VerdictGiven():
            score, rank = event.score, _fold_verdict(state, team, event)
    for kind, text in summarise(event):
        line = Activity(seq=event.seq, agent=number, kind=rank or kind, text=text, score=score)
        _append(team.activity, line, MAX_ACTIVITY)


def _fold_verdict(state: RunState, team: TeamState, verdict: events.VerdictGiven) -> Kind | None:
    if verdict.stage == "live":
        team.submissions += 1
        team.valid += verdict.valid
    team.failures += verdict.outcome == "failure"
    score = events.counted_score(verdict)
    if score is None:
        return None
    best = Best(
        score=score,
        team=team.number,
        agent=verdict.agent,
        seq=verdict.seq,
        file=str(team_folder(team.number) / verdict.file),
        sha256=verdict.sha256,
    )
    rank: Kind | None = None
    holders: list[tuple[Standing, Kind]] = [(team, "team_best"), (state, "run_best")]
    for holder, kind in holders:
        if beats(state.task.goal, score, holder.best_score):
            holder.best, rank = best, kind
            if len(holder.history) >= MAX_HISTORY:
                del holder.history[1::2]
            holder.history.append((state.elapsed(), score))
    return rank


def _append(items: list[Item], item: Item, limit: int) -> None:
    items.append(item)
    del items[:-limit]
