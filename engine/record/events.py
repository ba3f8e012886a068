"""All that can happen in a run. Teams and agents count from 1."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.event_base import AgentEvent, Event, TeamEvent
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import Brief, Exchange, Input, ModelInfo, Reply, Usage
from teamrace.engine.scoring.combine_events import Combined as Combined
from teamrace.engine.scoring.combine_events import FilesWatched, Trial
from teamrace.engine.scoring.review import Review
from teamrace.engine.scoring.score_events import RoundStarted as RoundStarted
from teamrace.engine.scoring.score_events import Stage as Stage
from teamrace.engine.scoring.score_events import Submission as Submission
from teamrace.engine.scoring.score_events import VerdictGiven as VerdictGiven
from teamrace.tasks.definition.manifest import BestKnown, Goal, Value
from teamrace.tasks.preparing.noise import Baseline
from teamrace.verifiers.checks import Check
from teamrace.verifiers.picture import Picture

Ending = Literal["finished", "stopped", "failed"]
PauseCause = Literal["person", "disk", "verifier", "server"]
Breakpoint = Literal["invalid", "error", "best"]
BudgetKind = Literal["turns", "tokens", "dollars", "passed"]
"""What ends an agent's work: one of its budgets, or a draft that has passed its check."""
MessageKind = Literal["start", "nudge", "hand_over", "hint", "correction", "program"]

_LATER = ConfigDict(defer_build=True)  # Most commands read no event, and start sooner.


class HeadStart(Frozen):
    """The best answer of an earlier run, with which every agent starts."""

    run: str
    score: float
    file: str
    """Relative to the run's folder."""
    sha256: str = ""
    """Older logs have none."""
    varies: bool = False
    """Whether its score is an estimate from several measurements."""
    checks: tuple[Check, ...] = ()
    memory: int = 0
    picture: Picture | None = None


class Parent(Frozen):
    """The run that another was started from."""

    run: str
    """Its name at that time."""
    began: float = 0
    """When it began, by which it is known after a change of name. Older logs lack it."""
    team: int | None = None
    """Set if that team's best was chosen, or one of its submissions."""
    submission: int | None = None
    seconds: float = 0
    """How far into that race the new one branches off."""
    hint: str = ""

    @property
    def source(self) -> str:
        """What was started from, as in "team 2's best in labs-0412"."""
        if self.submission:
            return f"submission {self.submission} of team {self.team} in {self.run}"
        if self.team:
            return f"team {self.team}'s best in {self.run}"
        return f"the best of {self.run}"


class TaskFacts(Frozen):
    name: str
    goal: Goal
    floor: float
    params: dict[str, Value]
    best_known: BestKnown | None
    baseline: Baseline = Baseline()
    less_protected: bool = False
    head_start: HeadStart | None = None
    graded_at_deadline: bool = False
    scorer: str = ""
    """The hash of the scorer whose scores count. Formats 1 and 2 have it only in verdicts."""


class Paths(Frozen):
    """Where things were on the machine when an engine started."""

    run: Path | None = None
    task_copy: Path | None = None
    model: Path | None = None


class RunStarted(Event):
    type: Literal["run_started"] = "run_started"
    run_id: str
    config: RunConfig
    task: TaskFacts
    paths: Paths = Paths()
    parent: Parent | None = None


class RunResumed(Event):
    type: Literal["run_resumed"] = "run_resumed"
    run_id: str
    """A copy of a run gets a new one, so that it has topics of its own."""
    config: RunConfig
    paths: Paths


class ModelReady(Event):
    """The race, and its time budget, start here."""

    type: Literal["model_ready"] = "model_ready"
    model: ModelInfo
    others: dict[str, ModelInfo] = {}
    """By the `own_model` of the teams that use them."""


class Notice(Event):
    type: Literal["notice"] = "notice"
    text: str
    is_grading: bool = False
    """Whether the race is over, and this tells what is being judged."""


class Reopened(Event):
    """The best seemed to reach the target, and fell short when it was graded. The race goes on."""

    type: Literal["reopened"] = "reopened"


class RunEnded(Event):
    type: Literal["run_ended"] = "run_ended"
    status: Ending
    reason: str


class Paused(Event):
    """No turn starts and no time is charged until every cause has its `Continued`."""

    type: Literal["paused"] = "paused"
    cause: PauseCause
    text: str


BY_A_PERSON = Paused(cause="person", text="Paused.")


class Continued(Event):
    type: Literal["continued"] = "continued"
    cause: PauseCause


class Stepped(Event):
    """Each paused agent takes one turn."""

    type: Literal["stepped"] = "stepped"


class BreakpointsSet(Event):
    type: Literal["breakpoints_set"] = "breakpoints_set"
    breakpoints: list[Breakpoint]


class BudgetChanged(Event):
    """For the whole run, or with `team`, for that team alone."""

    type: Literal["budget_changed"] = "budget_changed"
    config: RunConfig
    specs: dict[int, TeamSpec]
    text: str


class Culled(Event):
    """At a checkpoint, these teams stop, and the others get what they had left."""

    type: Literal["culled"] = "culled"
    teams: list[int]
    specs: dict[int, TeamSpec]


class RoundEnded(Event):
    """By a person. The next round starts once the best answer has been checked."""

    type: Literal["round_ended"] = "round_ended"
    hint: str = ""


class ScoresCleared(Event):
    """No earlier verdict counts. Those that replace them are stored in the same transaction."""

    type: Literal["scores_cleared"] = "scores_cleared"
    task: TaskFacts | None = None
    """The baseline and the floor under the new scorer, if every submission is scored again."""


class Reviewed(Event):
    """The model has read a patch, or could not. That holds for every candidate with that hash."""

    type: Literal["reviewed"] = "reviewed"
    file: str
    """Relative to the run's folder."""
    sha256: str
    review: Review
    text: str = ""
    """The model's whole reply."""
    usage: Usage = Usage()
    dollars: float = 0


class TeamPlaced(TeamEvent):
    type: Literal["team_placed"] = "team_placed"
    node: str
    disk: str
    """Names the place of its agents' folders. Empty for the run's own folder."""


class TeamStopped(TeamEvent):
    type: Literal["team_stopped"] = "team_stopped"


class MachineUsed(TeamEvent):
    """What the team's commands and verdicts have had of the machine since the last such event."""

    type: Literal["machine_used"] = "machine_used"
    cpu_seconds: float
    waited_seconds: float
    """How long they were ready to run, and had no core."""


class TeamStarted(TeamEvent):
    type: Literal["team_started"] = "team_started"
    brief: Brief


class Beginning(Frozen):
    """How a transcript begins, if an outside program or a retake began it."""

    brief: Brief
    earlier: list[Exchange] = []
    """The turns that it kept from before, as after a compaction."""
    inputs: list[Input]


class RequestMark(Frozen):
    """Identifies an outside program's request, so that the next can be seen to extend it."""

    messages: int
    digest: str


class Message(AgentEvent):
    """What an agent is told. A `start` begins a new transcript, by default from the team's brief.

    A `program` message is from the agent's outside program. All others are from teamrace.
    """

    type: Literal["message"] = "message"
    kind: MessageKind
    text: str
    note: str = ""
    """The hand-over note within a `start`."""
    beginning: Beginning | None = None
    is_retake: bool = False
    """Whether a person had the last turn taken again. The `beginning` has those before it."""


class Turn(AgentEvent):
    type: Literal["turn"] = "turn"
    reply: Reply
    dollars: float
    request: RequestMark | None = None


class ToolStarted(AgentEvent):
    """Only for a call that cannot simply be made again after a crash."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str


class ToolResult(AgentEvent):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    tool: str
    ok: bool
    text: str
    footer: str = ""
    """After a turn's last result: what is left of the budget, and any news."""
    command_fault: str | None = None
    """Why a command that ran has failed, in a line. It is empty if none did. Older logs lack it."""

    @property
    def told(self) -> str:
        return f"{self.text.rstrip()}\n{self.footer}" if self.footer else self.text

    @property
    def fault(self) -> str | None:
        return fault_in(self.tool, self.text, self.command_fault, ok=self.ok)


class JobStarted(AgentEvent):
    type: Literal["job_started"] = "job_started"
    id: int
    command: str


class JobEnded(AgentEvent):
    type: Literal["job_ended"] = "job_ended"
    id: int
    ending: str
    """How, in words, as in "exited with code 0"."""


class PostedFile(Frozen):
    name: str
    """Its path in the author's folder."""
    file: str
    """The stored copy, relative to the team's folder."""
    bytes: int
    executable: bool = False


class PostedSubmission(Frozen):
    id: int
    file: str
    score: float


class Post(TeamEvent):
    """A person's hint has no `agent`."""

    type: Literal["post"] = "post"
    id: int
    title: str
    body: str
    author_best: float | None
    files: list[PostedFile] = []
    submission: PostedSubmission | None = None
    to: int | None = None
    """The agent that a hint is for, if it is not for the whole team."""


class PostRead(AgentEvent):
    type: Literal["post_read"] = "post_read"
    id: int
    author: int | None


class ShellOpened(AgentEvent):
    """By a person, in the agent's folder."""

    type: Literal["shell_opened"] = "shell_opened"


class AgentEnded(AgentEvent):
    type: Literal["agent_ended"] = "agent_ended"
    budget: BudgetKind


class AgentPaused(AgentEvent):
    """It has finished its turn, and waits for the run to go on."""

    type: Literal["agent_paused"] = "agent_paused"


class AgentCrashed(AgentEvent):
    type: Literal["agent_crashed"] = "agent_crashed"
    reason: str
    lost: bool
    """Whether it was given up. If not, it starts again from the log."""


AnyEvent = (
    RunStarted
    | RunResumed
    | ModelReady
    | Notice
    | Reopened
    | RunEnded
    | Paused
    | Continued
    | Stepped
    | BreakpointsSet
    | BudgetChanged
    | Culled
    | RoundEnded
    | RoundStarted
    | ScoresCleared
    | Reviewed
    | FilesWatched
    | Trial
    | Combined
    | TeamStarted
    | TeamPlaced
    | TeamStopped
    | MachineUsed
    | Message
    | Turn
    | ToolStarted
    | ToolResult
    | JobStarted
    | JobEnded
    | Post
    | PostRead
    | Submission
    | VerdictGiven
    | ShellOpened
    | AgentEnded
    | AgentPaused
    | AgentCrashed
)
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(
    Annotated[AnyEvent, Field(discriminator="type")], config=_LATER
)


class Writing(Frozen):
    """Text still being generated. It is published, and stored only when its turn ends."""

    type: Literal["writing"] = "writing"
    team: int
    agent: int
    turn: int
    text: str


class Pulse(Frozen):
    """Each second, so that a viewer without the folder finds the run, and any gap in its events."""

    type: Literal["pulse"] = "pulse"
    run_id: str
    task: str
    seq: int
    elapsed: float


class ModelStatus(Frozen):
    """What a local model is doing now. It is published and not stored."""

    type: Literal["model"] = "model"
    loading: float | None = None
    """The share of the weights that is loaded, while they load."""
    tokens_per_second: float = 0
    loaded: list[tuple[int, int]] = []
    """The teams and agents that have a place."""


class Waiting(Frozen):
    """A team's agents whose command or verdict has no core now. It is published and not stored."""

    type: Literal["waiting"] = "waiting"
    team: int
    agents: list[int]


Live = Writing | Pulse | ModelStatus | Waiting
LIVE: TypeAdapter[Live] = TypeAdapter(Annotated[Live, Field(discriminator="type")], config=_LATER)

Emit = Callable[[AnyEvent], Awaitable[object]]
Show = Callable[[Live], None]


def fault_in(tool: str, text: str, command_fault: str | None, *, ok: bool) -> str | None:
    """Why a call failed, if it did. A command that ran and failed still has an `ok` result."""
    if not ok:
        return text
    if command_fault is None and tool == "shell":
        return _fault_in_an_older_log(text[-1000:])
    return command_fault or None


def _fault_in_an_older_log(text: str) -> str | None:
    """Such a log has only the words that the agent was told."""
    ending = re.search(r"^\[The command (.+)\]\Z", text, re.MULTILINE)
    if not ending:
        return None
    last_line = text[: ending.start()].rstrip().rpartition("\n")[2]
    return f"{last_line} (it {ending[1].partition('. ')[0].rstrip('.')})".lstrip()
