"""One member's dialogue with the model. Every step is stored before it takes effect."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from teamrace.engine import prompts
from teamrace.engine.agents.code_blocks import SavedBlock
from teamrace.engine.agents.status_line import StatusLine
from teamrace.engine.agents.transcript import Transcript
from teamrace.engine.models.protocol import (
    Brief,
    CallOpening,
    Conversation,
    Exchange,
    Input,
    Model,
    Reply,
    Request,
    Tool,
)
from teamrace.engine.record import events
from teamrace.engine.teams.budget import Budget, cost
from teamrace.engine.teams.member import Workspace
from teamrace.engine.tools.toolbox import Toolbox
from teamrace.verifiers.common.errors import UserError


def too_little_context() -> UserError:
    return UserError(
        "The task's prompt does not fit the model's context.",
        "Raise --context, or the server's own context size.",
    )


@dataclass
class Dialogue:
    model: Model
    toolbox: Toolbox
    budget: Budget
    seed: int
    transcript: Transcript = field(default_factory=Transcript)
    _conversation: Conversation | None = None

    def __post_init__(self) -> None:
        self.workspace: Workspace = self.toolbox.workspace
        self.status = StatusLine(self.workspace, self.budget)
        self._team, self._agent = self.workspace.speaker.team, self.workspace.agent

    def go_on_from(self, past: list[events.AnyEvent], brief: Brief) -> None:
        earlier, beginning = self.transcript.replay(past), self.transcript.beginning
        self._open(beginning.brief if beginning else brief, earlier)
        past.clear()  # The model has it now, and it would stay in memory for good.

    async def start(
        self, brief: Brief, text: str, note: str = "", beginning: events.Beginning | None = None
    ) -> None:
        """Begin a new transcript."""
        self._open(brief, beginning.earlier if beginning else ())
        self.transcript = Transcript()
        who = self._team, self._agent
        await self._record(
            events.Message(
                team=who[0], agent=who[1], kind="start", text=text, note=note, beginning=beginning
            )
        )

    async def retake(self, brief: Brief) -> None:
        """Begin a transcript that is this one without its last turn, since one can only grow.

        What the agent was told of hints and new scores since that turn is kept.
        """
        self.workspace.gate.begin_retake(self._agent)
        past = await self.workspace.store.agent_past(self._agent)
        if not self.transcript.last:
            return
        *earlier, last = Transcript().replay(past.events)
        news = [each for each in self.transcript.messages if each.kind in ("hint", "correction")]
        inputs = [*last.inputs, *(Input(text=each.text) for each in news)]
        start = events.Message(
            team=self._team,
            agent=self._agent,
            kind="start",
            text=f"A person had turn {self.budget.spent.turns} taken again.",
            note=self.transcript.note,
            beginning=events.Beginning(brief=brief, earlier=earlier, inputs=inputs),
            is_retake=True,
        )
        self._open(brief, earlier)
        self.transcript = Transcript()
        await self._record(start)

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
        self._conversation = None

    async def tell(self, kind: events.MessageKind, text: str, *also: events.AnyEvent) -> None:
        message = events.Message(team=self._team, agent=self._agent, kind=kind, text=text)
        await self._record(message, *also)

    async def give_result(
        self, ok: bool, text: str, footer: str = "", command_fault: str = ""
    ) -> None:
        """It answers the first call that has no result yet."""
        call = self.transcript.calls_left[0]
        await self._record(
            events.ToolResult(
                team=self._team,
                agent=self._agent,
                call_id=call.id,
                tool=call.name,
                ok=ok,
                text=text,
                footer=footer,
                command_fault=command_fault,
            )
        )

    async def nudge(self, saved: Sequence[SavedBlock] = (), footer: str = "") -> None:
        """Say what went wrong in the last reply. `saved` are its code blocks, now in files."""
        text = prompts.render(
            "nudge",
            reply=self.transcript.last,
            repeating=self.transcript.is_repeating,
            saved=saved,
            answer_is_a_file=bool(self.workspace.task.manifest.file_name),
        )
        await self.tell("nudge", f"{text}\n{footer}".strip())

    async def is_interrupted(self) -> bool:
        """Wait out a pause, or pass on a hint. If so, the budget may have changed meanwhile."""
        if not self.workspace.gate.is_open(self._agent):
            await self._record(events.AgentPaused(team=self._team, agent=self._agent))
            await self.workspace.gate.opened(self._agent)
            return True
        if hint := await self.toolbox.unread_hint():
            read = self.workspace.forum.mark_read(self._agent, hint)
            await self.tell("hint", prompts.render("hint", post=hint), read)
        return hint is not None

    def spent_budget(self, most_input: int) -> events.BudgetKind | None:
        if self.workspace.task.IS_DRAFT and self.workspace.best_score is not None:
            return "passed"
        self.budget.spec = self.workspace.gate.control.spec
        return self.budget.exhausted(most_input)

    async def ask(
        self, max_tokens: int, must_call: Sequence[Tool] = (), opening: CallOpening | None = None
    ) -> Reply:
        """The reply is not stored yet. Raises ContextFullError."""
        assert self._conversation
        turn = f"{self.seed} {self._team} {self._agent} {self.budget.spent.turns}"
        request = Request(
            inputs=self.transcript.inputs,
            max_tokens=max_tokens,
            seed=zlib.crc32(turn.encode()) >> 1,
            must_call=list(must_call),
            opening=opening,
        )
        self.workspace.gate.go_through(self._agent)
        return await self._conversation.reply(request, self._show_text)

    async def count_turn(self, reply: Reply, request: events.RequestMark | None = None) -> None:
        dollars = cost(reply.usage, self.budget.prices)
        turn = events.Turn(
            team=self._team, agent=self._agent, reply=reply, dollars=dollars, request=request
        )
        await self._record(turn)
        self.budget.spent.add(turn)

    async def end(self, budget: events.BudgetKind) -> None:
        if not self.budget.spent.turns:
            raise UserError(
                f"An agent's share, ${self.budget.spec.dollars:.2g}, cannot pay for one turn.",
                "Resume with more --dollars.",
            )
        await self._record(events.AgentEnded(team=self._team, agent=self._agent, budget=budget))

    def _open(self, brief: Brief, earlier: Sequence[Exchange]) -> None:
        conversation = self.model.open(brief, self.workspace.speaker, earlier)
        self.close()
        self._conversation = conversation

    async def _record(self, event: events.AnyEvent, *also: events.AnyEvent) -> None:
        await self.workspace.store.emit(*also, event)
        self.transcript.take(event)

    def _show_text(self, text: str) -> None:
        turn = self.budget.spent.turns + 1
        writing = events.Writing(team=self._team, agent=self._agent, turn=turn, text=text)
        self.workspace.store.show(writing)
