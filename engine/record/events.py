"""All that can happen in a run. Teams and agents count from 1."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from teamrace.engine.config import RunConfig
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import Brief, ModelInfo, Reply
from teamrace.tasks.baseline import Baseline
from teamrace.tasks.manifest import BestKnown, Goal, Value
from teamrace.verifiers.verdict import Outcome

Ending = Literal["finished", "stopped", "failed"]
Stage = Literal["live", "confirm", "final", "unseen", "rescore"]


class _Event(Frozen):
    seq: int = 0
    time: float = 0
    """Seconds since 1970. The log sets it, and `seq`."""
    team: int | None = None
    agent: int | None = None


class _TeamEvent(_Event):
    team: int


class _AgentEvent(_TeamEvent):
    agent: int


class TaskFacts(Frozen):
    name: str
    goal: Goal
    floor: float
    params: dict[str, Value]
    best_known: BestKnown | None
    baseline: Baseline = Baseline()
    less_protected: bool = False


class RunStarted(_Event):
    type: Literal["run_started"] = "run_started"
    run_id: str
    config: RunConfig
    task: TaskFacts


class ModelReady(_Event):
    """The race, and its time budget, start here."""

    type: Literal["model_ready"] = "model_ready"
    model: ModelInfo


class Notice(_Event):
    type: Literal["notice"] = "notice"
    text: str


class RunEnded(_Event):
    type: Literal["run_ended"] = "run_ended"
    status: Ending
    reason: str


class TeamStarted(_TeamEvent):
    type: Literal["team_started"] = "team_started"
    brief: Brief


class Message(_AgentEvent):
    """What teamrace tells an agent. A `start` begins a new transcript from the team's brief."""

    type: Literal["message"] = "message"
    kind: Literal["start", "nudge", "hand_over"]
    text: str


class Turn(_AgentEvent):
    type: Literal["turn"] = "turn"
    reply: Reply
    dollars: float


class ToolResult(_AgentEvent):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    tool: str
    ok: bool
    text: str


class Post(_AgentEvent):
    type: Literal["post"] = "post"
    id: int
    title: str
    body: str
    author_best: float | None


class PostRead(_AgentEvent):
    type: Literal["post_read"] = "post_read"
    id: int
    author: int


class Submission(_AgentEvent):
    type: Literal["submission"] = "submission"
    id: int
    file: str
    """The stored copy, relative to the team's folder."""
    sha256: str


class VerdictGiven(_AgentEvent):
    type: Literal["verdict"] = "verdict"
    submission: int
    file: str
    sha256: str
    outcome: Outcome
    valid: bool
    score: float | None
    feedback: str
    scorer: str
    """The scorer's hash."""
    stage: Stage = "live"
    counts: bool = True
    """False for a score that is within the noise, not yet confirmed, or worse than untouched."""
    less_protected: bool = False


class AgentEnded(_AgentEvent):
    type: Literal["agent_ended"] = "agent_ended"
    budget: Literal["turns", "tokens", "dollars"]


AnyEvent = (
    RunStarted
    | ModelReady
    | Notice
    | RunEnded
    | TeamStarted
    | Message
    | Turn
    | ToolResult
    | Post
    | PostRead
    | Submission
    | VerdictGiven
    | AgentEnded
)
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])


class Writing(Frozen):
    """Text still being generated. It is published, and stored only when its turn ends."""

    type: Literal["writing"] = "writing"
    team: int
    agent: int
    text: str


class ModelStatus(Frozen):
    """What a local model is doing now. It is published and not stored."""

    type: Literal["model"] = "model"
    loading: float | None = None
    """The share of the weights that is loaded, while they load."""
    tokens_per_second: float = 0
    loaded: list[tuple[int, int]] = []
    """The teams and agents that have a place."""


Live = Writing | ModelStatus
LIVE: TypeAdapter[Live] = TypeAdapter(Annotated[Live, Field(discriminator="type")])

Emit = Callable[[AnyEvent], Awaitable[None]]
Show = Callable[[Live], None]


def counted_score(verdict: VerdictGiven) -> float | None:
    """The one rule for which verdicts count towards a best."""
    return verdict.score if verdict.counts and verdict.stage in ("live", "confirm") else None
