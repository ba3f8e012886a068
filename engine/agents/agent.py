"""An agent: ask the model, run the tool calls, append the results, until the budget ends."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from teamrace.engine import prompts
from teamrace.engine.agents.budget import Budget, cost
from teamrace.engine.agents.room import Room
from teamrace.engine.agents.tools import Toolbox
from teamrace.engine.models.protocol import (
    Brief,
    ContextFullError,
    Conversation,
    Input,
    Model,
    Reply,
    Request,
    Speaker,
    Tool,
)
from teamrace.engine.record import events
from teamrace.verifiers.errors import UserError


@dataclass
class Agent:
    speaker: Speaker
    model: Model
    brief: Brief
    toolbox: Toolbox
    budget: Budget
    seed: int
    allowed_calls: Callable[[], list[Tool]]
    """For a constrained model: `submit`, then the forum calls that it could make now."""
    emit: events.Emit
    show: events.Show

    async def run(self) -> None:
        note: str | None = ""
        while note is not None:
            conversation = self.model.open(self.brief, self.speaker)
            try:
                note = await self._converse(conversation, note)
            finally:
                conversation.close()

    async def _converse(self, conversation: Conversation, note: str) -> str | None:
        """Work until the context is full and return a note for the next, or None when done."""
        room = Room(self.model.info.context, self.brief)
        inputs = [await self._tell("start", self._greeting(note))]
        while not (spent := self.budget.exhausted(room.most_input(inputs))):
            handing_over = room.nearly_full(inputs)
            if handing_over and self.budget.on_last_turn:
                return note  # A note that no turn will read is not worth the last turn.
            if handing_over:
                inputs.append(await self._tell("hand_over", prompts.render("hand_over")))
                if spent := self.budget.exhausted(room.most_input(inputs)):
                    break
            try:
                reply = await self._turn(conversation, room, inputs, handing_over)
            except ContextFullError:
                if room.used or note:
                    return note if room.used else ""
                raise UserError(
                    f"The task's prompt does not fit a context of {room.size:,} tokens.",
                    "Raise --context, or the server's own context size.",
                ) from None
            inputs = await self._act(reply)
            if handing_over:
                return reply.text or note
            if reply.cut or not reply.calls:
                inputs.append(await self._tell("nudge", prompts.render("nudge", reply=reply)))
        if not self.budget.spent.turns:
            raise UserError(
                "An agent's share of the dollars cannot pay for one turn.", "Raise them."
            )
        await self.emit(events.AgentEnded(team=self._team, agent=self._number, budget=spent))
        return None

    async def _turn(
        self, conversation: Conversation, room: Room, inputs: list[Input], handing_over: bool
    ) -> Reply:
        turn = self.budget.spent.turns
        free = handing_over or not self.model.info.constrained
        request = Request(
            inputs=inputs,
            max_tokens=min(
                room.for_note if handing_over else room.for_reply(inputs),
                self.budget.most_output(room.most_input(inputs)),
            ),
            seed=zlib.crc32(f"{self.seed} {self._team} {self._number} {turn}".encode()) >> 1,
            must_call=[] if free else self._constrained_choice(turn),
        )
        reply = await conversation.reply(request, self._show_text)
        dollars = cost(reply.usage, self.budget.prices)
        event = events.Turn(team=self._team, agent=self._number, reply=reply, dollars=dollars)
        self.budget.spent.add(event)
        room.used = reply.usage.input_tokens + reply.usage.output_tokens
        await self.emit(event)
        return reply

    def _constrained_choice(self, turn: int) -> list[Tool]:
        """A small model repeats its last call, so some turns offer it only the forum."""
        submit, *forum = self.allowed_calls()
        if turn == 0 or self.budget.on_last_turn or not forum:
            return [submit]
        return forum if (turn + self._number) % 2 == 0 else [submit, *forum]

    async def _act(self, reply: Reply) -> list[Input]:
        results = []
        for call in reply.calls:
            ok, text = await self.toolbox.call(call)
            await self.emit(
                events.ToolResult(
                    team=self._team,
                    agent=self._number,
                    call_id=call.id,
                    tool=call.name,
                    ok=ok,
                    text=text,
                )
            )
            results.append(Input(text=text, call=call))
        return results

    def _greeting(self, note: str) -> str:
        return prompts.render(
            "start",
            speaker=self.speaker,
            continuing=self.budget.spent.turns > 0,
            note=note,
            best=self.toolbox.submissions.best_score(self._number),
            best_file=None if self.model.info.constrained else self.toolbox.restore_best(),
        )

    async def _tell(self, kind: Literal["start", "nudge", "hand_over"], text: str) -> Input:
        await self.emit(events.Message(team=self._team, agent=self._number, kind=kind, text=text))
        return Input(text=text)

    def _show_text(self, text: str) -> None:
        self.show(events.Writing(team=self._team, agent=self._number, text=text))

    @property
    def _team(self) -> int:
        return self.speaker.team

    @property
    def _number(self) -> int:
        return self.speaker.agent
