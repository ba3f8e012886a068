"""A bounded summary of a run. `fold.py` makes it from the events, and from nothing else."""

import itertools
import math
from typing import Literal

from pydantic import BaseModel

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import ModelInfo, Usage
from teamrace.engine.record import events
from teamrace.engine.record.activity import Activity
from teamrace.engine.record.repeats import Repeats
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.scoreboard import Scoreboard

Status = Literal["loading", "running"] | events.Ending
STARVED_WAIT = 0.25
LEAST_STARVED_SECONDS = 20
"""In a shorter wait, the order in which a few commands happened to start would decide it."""
TROUBLE_TURNS = 3
"""An agent is in trouble after this many turns that failed."""

Axis = Literal["time", "tokens", "dollars"]


class Spent(BaseModel):
    turns: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0

    def add(self, turn: events.Turn) -> None:
        self.turns += 1
        self.charge(turn.reply.usage, turn.dollars)

    def charge(self, usage: Usage, dollars: float) -> None:
        self.input_tokens += usage.input_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.dollars += dollars

    def share_of(self, spec: TeamSpec) -> float:
        """How far one agent is through the budget that it will reach first."""
        pairs = (
            (self.turns, spec.turns),
            (self.output_tokens, spec.tokens),
            (self.dollars, spec.dollars),
        )
        return max((used / budget for used, budget in pairs if budget), default=0)


class PostUsed(Frozen):
    """A teammate's post that an agent had read, or a person's hint."""

    agent: int
    post: int
    title: str
    before: float | None
    """The agent's own best when it read the post."""
    after: float | None = None
    """The score with which it then raised its team's best."""


class Step(Frozen):
    """A new best, with what had been spent on it."""

    seq: int
    score: float
    time: float
    tokens: int
    dollars: float
    after_post: PostUsed | None = None
    """In a team's history: the last post that its agent read in an earlier turn, if it is new."""


class Round(Frozen):
    """The round that a team is in."""

    number: int = 1
    seq: int = 0
    """The event that started it, if it is not the first."""
    ends_at: float = 1
    """The share of the whole budget that is spent when it ends."""
    hint: str = ""
    posts_before: int = 0
    submissions_before: int = 0


class RoundMark(Frozen):
    """Where a round first began, with what a team had spent by then on average."""

    number: int
    time: float
    tokens: float
    dollars: float


class KnownPost(BaseModel):
    """A recent or useful post, and what came of it."""

    id: int
    agent: int | None
    title: str
    readers: list[int] = []
    last_gain: int = 0
    """The latest verdict by which one of its readers raised the team's best soon afterwards."""


class AgentState(BaseModel):
    doing: Literal["turn", "tool", "paused", "done", "lost"] = "turn"
    calls_left: int = 0
    spent: Spent = Spent()
    best: Candidate | None = None
    paid_until: float = 0
    """Seconds into the race, if it is charged by the hour."""
    last_valid: int = 0
    """The verdict on its latest valid submission."""
    last_valid_id: int = 0
    """That submission's number. Verdicts may come in another order than their submissions."""
    turns_before: int = 0
    """Those that it took in earlier rounds."""
    contexts: int = 0
    started_seq: int = 0
    """Where its present transcript begins."""
    last_job: int = 0
    jobs: list[int] = []
    """Its background jobs that have not ended."""
    idle_turns: int = 0
    """How many of its latest turns in a row had no call, as when it says that it is done."""
    failed_turns: int = 0
    """How many in a row had a failed call or an invalid answer."""
    has_failed: bool = False
    """Whether that holds for the turn under way."""
    repeats: Repeats = Repeats()
    read_lately: list[PostUsed] = []
    """The last few posts that it has read since it last raised the team's best."""
    just_read: list[PostUsed] = []
    """Those that the model has yet to see. It wrote the rest of this turn without them."""

    @property
    def trouble(self) -> Literal["idle", "stuck", "failing"] | None:
        """Waiting for a job looks the same each time, and is no fault."""
        if self.idle_turns >= TROUBLE_TURNS:
            return "idle"
        if self.repeats.is_stuck and not self.jobs:
            return "stuck"
        return "failing" if self.failed_turns >= TROUBLE_TURNS else None

    @property
    def best_score(self) -> float | None:
        return self.best.score if self.best else None

    @property
    def ended(self) -> bool:
        return self.doing in ("done", "lost")


class Standing(BaseModel):
    """What a team and a whole run both have."""

    best: Candidate | None = None
    """What the scoreboard says, kept here since screens read it often."""
    history: list[Step] = []
    spent: Spent = Spent()

    @property
    def best_score(self) -> float | None:
        return self.best.score if self.best else None


class TeamState(Standing):
    number: int
    spec: TeamSpec
    agents: list[AgentState]
    started_seq: int = 0
    last_submission: int = 0
    submissions: int = 0
    """How many were judged."""
    valid: int = 0
    failures: int = 0
    """How often the verifier itself failed."""
    practice: float | None = None
    """Its best practice score, on a task that is graded at the deadline."""
    posts: int = 0
    reads: int = 0
    known_posts: list[KnownPost] = []
    cpu_seconds: float = 0
    waited_seconds: float = 0
    """How long its commands and verdicts were ready to run, and had no core."""
    node: str = ""
    disk: str = ""
    stopped: bool = False
    culled: bool = False
    helped: bool = False
    activity: list[Activity] = []
    last_seq: int = 0
    round: Round = Round()
    round_ended: events.RoundEnded | None = None
    """Set from when a person ends its round until the next one starts."""

    @property
    def done(self) -> bool:
        """Whether it has nothing to do in this round."""
        return self.stopped or all(agent.ended for agent in self.agents)

    @property
    def has_rounds_left(self) -> bool:
        return not self.stopped and (self.round.ends_at < 1 or self.round_ended is not None)

    @property
    def round_spec(self) -> TeamSpec:
        """Its spec, with the budgets that hold until the end of this round."""
        spec = self.spec
        share = self.round.ends_at

        def whole(total: int | None) -> int | None:
            return math.ceil(round(total * share, 6)) if total else None

        dollars = spec.dollars and spec.dollars * share
        budgets = {"turns": whole(spec.turns), "tokens": whole(spec.tokens), "dollars": dollars}
        return spec.model_copy(update=budgets)

    def key_posts(self) -> list[KnownPost]:
        """In turn, the latest that led to a gain, and the most read of the recent ones."""
        useful = sorted((p for p in self.known_posts if p.last_gain), key=lambda p: -p.last_gain)
        others = (post for post in self.known_posts if not post.last_gain)
        read = sorted(others, key=lambda post: (-len(post.readers), -post.id))
        return [post for pair in itertools.zip_longest(useful, read) for post in pair if post]

    @property
    def lost(self) -> bool:
        return any(agent.doing == "lost" for agent in self.agents)


class RunState(Standing):
    run_id: str
    config: RunConfig
    task: events.TaskFacts
    paths: events.Paths
    teams: list[TeamState]
    board: Scoreboard
    seq: int
    time: float
    began: float
    raced: float = 0
    """Seconds, as of the last event."""
    engine_seq: int = 1
    """The event with which the latest engine started."""
    status: Status = "loading"
    reason: str = ""
    is_grading: bool = False
    """Whether the race is over, and its answers are being judged. The status is still running."""
    model: ModelInfo | None = None
    other_models: dict[str, ModelInfo] = {}
    checkpoints: int = 0
    """How many of the checkpoints for culling have passed."""
    notices: list[str] = []
    pauses: dict[events.PauseCause, str] = {}
    unseen: events.VerdictGiven | None = None
    breakpoints: list[events.Breakpoint] = []
    failed_in_a_row: int = 0
    parent: events.Parent | None = None
    round_marks: list[RoundMark] = []

    @property
    def ended(self) -> bool:
        return self.status not in ("loading", "running")

    @property
    def winner(self) -> Candidate | None:
        return self.best if self.status == "finished" else None

    @property
    def baseline_score(self) -> float | None:
        """A repository's is measured again at the end, beside the finalists."""
        return (self.board.baseline or self.task.baseline).score

    @property
    def time_is_up(self) -> bool:
        seconds = self.config.seconds
        return bool(seconds and self.raced >= seconds)

    @property
    def clock_runs(self) -> bool:
        return self.status == "running" and not (self.pauses or self.is_grading)

    @property
    def phase(self) -> Status | Literal["paused"]:
        return "paused" if self.status == "running" and self.pauses else self.status

    def is_starved(self, team: TeamState) -> bool:
        """Whether it waited a quarter of the time, and got under half of another's CPU."""
        size = team.spec.size
        if team.waited_seconds <= max(LEAST_STARVED_SECONDS, STARVED_WAIT * self.raced) * size:
            return False
        others = (each for each in self.teams if not each.stopped)
        return any(
            each.cpu_seconds / each.spec.size > 2 * team.cpu_seconds / size for each in others
        )

    def unseen_of(
        self, answer: Candidate | events.VerdictGiven | None
    ) -> events.VerdictGiven | None:
        """Its verdict on the unseen cases, if it has one."""
        is_its = self.unseen and answer and self.unseen.sha256 == answer.sha256
        return self.unseen if is_its else None

    def model_of(self, team: TeamState) -> ModelInfo | None:
        return self.other_models.get(team.spec.own_model, self.model)

    def elapsed(self, now: float | None = None) -> float:
        """Seconds of racing, up to the last event or, in a live run, up to `now`."""
        return self.raced + (max(0, now - self.time) if now and self.clock_runs else 0)

    def budget_share(self, elapsed: float) -> float:
        shares = [
            team.round.ends_at if agent.doing == "done" else agent.spent.share_of(team.spec)
            for team in self.teams
            if not team.stopped
            for agent in team.agents
        ]
        seconds = self.config.seconds
        return min(1, max(sum(shares) / max(1, len(shares)), elapsed / seconds if seconds else 0))

    def cohorts(self) -> list[list[TeamState]]:
        """The teams that share each round's start.

        In a comparison they are those of one arm in one repeat, so that samples stay apart.
        """
        alike: dict[object, list[TeamState]] = {}
        is_comparison = self.config.is_comparison
        for team in self.teams:
            spec = team.spec
            key = (spec.size, spec.variant, spec.own_model) if is_comparison else spec.rounds
            alike.setdefault(key, []).append(team)
        if not is_comparison:
            return list(alike.values())
        found = []
        for teams in alike.values():
            count = max(1, round((self.config.agent_count or 1) / teams[0].spec.agents_worth))
            found += [teams[first : first + count] for first in range(0, len(teams), count)]
        return found

    def ranking(self) -> list[TeamState]:
        """Best first. A tie goes to the team that got there first."""
        ranked = [self.teams[best.team - 1] for best in self.board.bests() if best.team]
        return ranked + [team for team in self.teams if not team.best]
