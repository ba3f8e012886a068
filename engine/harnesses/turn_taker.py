"""Turn an outside program's requests into counted turns of one transcript after another.

A program sends its whole conversation each time. If that extends its last request, only the new
part is added to our transcript, so the model goes on from the tokens that it has.
"""

import asyncio
import contextlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from teamrace.engine import prompts
from teamrace.engine.agents.context_window import ContextWindow
from teamrace.engine.agents.dialogue import Dialogue, too_little_context
from teamrace.engine.harnesses.programs import Program
from teamrace.engine.harnesses.prompt import Prompt, Said, mark_of
from teamrace.engine.harnesses.team_commands import TeamCommands
from teamrace.engine.models.formats.call_styles import CALL_END, CALL_START
from teamrace.engine.models.protocol import (
    Brief,
    CallOpening,
    ContextFullError,
    Exchange,
    Input,
    Reply,
    Served,
    Tool,
    ToolCall,
)
from teamrace.engine.record import events

FULL_SHARE, LAST_SHARE = 0.85, 0.92
"""Work is refused at the first share of the context, and no reply may pass the second. The rest
is for the summary with which the program compacts its conversation."""
_LEAST_REPLY, _BYTES_A_TOKEN, _KEPT_REPLIES = 256, 3, 100
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OURS = ("correction", "hint")
_NOT_SENT: Any = {"inputs": True, "earlier": {"__all__": {"reply": {"token_ids", "calls", "text"}}}}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class TurnTaker:
    def __init__(
        self, program: Program, dialogue: Dialogue, task_text: str, commands: TeamCommands
    ) -> None:
        self.budget_end: asyncio.Future[events.BudgetKind] = asyncio.Future()
        self.was_full = False
        """Whether the last request was refused for want of context."""
        self.was_sent_back = False
        """Whether the program was told to go on working, and the model has yet to reply."""
        self._program = program
        self._dialogue = dialogue
        self._task_text = task_text
        self._commands = commands
        self._one_at_a_time = asyncio.Lock()
        self._context = dialogue.model.info.context
        self._replies: dict[str, Reply] = {}
        """The latest, by the id that the program has for their first call."""
        self._undelivered: tuple[events.RequestMark, Reply] | None = None

    async def answer(self, prompt: Prompt, is_abandoned: Callable[[], bool]) -> Reply:
        """Raises ContextFullError. Once the budget is spent it sets `budget_end`, and waits."""
        async with self._one_at_a_time:
            prompt.tools = self._program.tools(prompt.tools)
            mark = mark_of(prompt.messages)
            if self._undelivered and self._undelivered[0] == mark:
                reply = self._undelivered[1]
            else:
                self.was_full = False
                await self._take_in(prompt)
                reply = await self._reply_to(prompt, mark)
            self._undelivered = (mark, reply) if is_abandoned() else None
            return reply

    async def ends_here(self) -> bool:
        """For a program that has stopped. Whether its budget is spent, which sets `budget_end`."""
        async with self._one_at_a_time:
            return not self._dialogue.transcript.calls_left and self._budget_is_spent()

    async def _take_in(self, prompt: Prompt) -> None:
        dialogue, transcript = self._dialogue, self._dialogue.transcript
        await self._give_results(prompt.messages)
        if self._budget_is_spent():
            await asyncio.Future()
        brief = Brief(system=f"{prompt.system}\n\n{self._task_text}".strip(), tools=prompt.tools)
        if not (transcript.request and prompt.extends(transcript.request) and self._has(brief)):
            await self._start(prompt, brief)
            return
        new = prompt.messages[transcript.request.messages :]
        if any(said.role == "assistant" for said in new[1:]):
            await self._start(prompt, brief)
            return
        compacts = not prompt.tools and transcript.beginning and transcript.beginning.brief.tools
        told = {message.text for message in transcript.messages}
        for text in (said.text for said in new if said.role == "user" and said.text not in told):
            await dialogue.tell("hand_over" if compacts else "program", text)

    def _has(self, brief: Brief) -> bool:
        """Codex leaves its tools out when it compacts, and pi's prompt holds today's date."""
        if not (beginning := self._dialogue.transcript.beginning):
            return False
        same_text = _DATE.sub("", beginning.brief.system) == _DATE.sub("", brief.system)
        return same_text and brief.tools in ([], beginning.brief.tools)

    async def _give_results(self, messages: Sequence[Said]) -> None:
        dialogue, transcript = self._dialogue, self._dialogue.transcript
        outputs = {said.call_id: said.text for said in messages if said.role == "tool"}
        late = await self._commands.late_results()
        while transcript.calls_left:
            call, position = transcript.calls_left[0], len(transcript.results)
            text = outputs.get(self._wire_id(position))
            ok = text is not None and not self._program.has_failed(text)
            if call.error:
                text = f"That tool call was not run: {call.error}. Write it again."
            footer = ""
            if len(transcript.calls_left) == 1:
                footer = " ".join([*late, await dialogue.status.text(self._most_input())]).strip()
            await dialogue.give_result(
                ok, prompts.render("interrupted") if text is None else text, footer
            )

    async def _start(self, prompt: Prompt, brief: Brief) -> None:
        """The conversation is not ours continued, so it begins a new transcript."""
        earlier: list[Exchange] = []
        inputs: list[Input] = []
        calls: dict[str, ToolCall] = {}
        for said in prompt.messages:
            if said.role == "assistant":
                reply = self._replies.get(said.calls[0].id if said.calls else "") or _rewritten(
                    said
                )
                earlier.append(Exchange(inputs=inputs or [Input(text="Continue.")], reply=reply))
                inputs, calls = [], dict(zip((c.id for c in said.calls), reply.calls, strict=False))
            else:
                inputs.append(Input(text=said.text, call=calls.get(said.call_id)))
        unread = [told.text for told in self._dialogue.transcript.messages if told.kind in _OURS]
        inputs += [Input(text=text) for text in unread]
        text = "\n\n".join(item.text for item in (earlier[0].inputs if earlier else inputs))
        beginning = events.Beginning(brief=brief, earlier=earlier, inputs=inputs)
        await self._dialogue.start(brief, text, beginning=beginning)

    async def _reply_to(self, prompt: Prompt, mark: events.RequestMark) -> Reply:
        """If none of a reply's calls can be read, the model is told so, and asked again."""
        dialogue = self._dialogue
        while True:
            reply = await self._next_reply(prompt)
            if not prompt.tools:  # A summary is wanted, so anything is better than a call.
                text = reply.text or reply.thinking or reply.raw
                reply = reply.model_copy(update={"calls": [], "text": text})
            await dialogue.count_turn(reply, mark)
            calls = [
                self._for_program(call, position, prompt.tools)
                for position, call in enumerate(reply.calls)
                if not call.error
            ]
            if len(calls) == len(reply.calls) > 0:
                self._replies = dict(
                    [*self._replies.items(), (calls[0].id, reply)][-_KEPT_REPLIES:]
                )
            if calls or not reply.calls:
                return reply.model_copy(update={"calls": calls})
            await self._give_results([])

    def _for_program(self, call: ToolCall, position: int, tools: Sequence[Tool]) -> ToolCall:
        own = self._program.own_call(_typed(call, tools))
        return own.model_copy(update={"id": self._wire_id(position)})

    async def _next_reply(self, prompt: Prompt) -> Reply:
        dialogue, transcript = self._dialogue, self._dialogue.transcript
        # A reply with no call goes back to the program, which decides whether to go on.
        if transcript.needs_nudge and not transcript.made_no_call and prompt.tools:
            await dialogue.nudge()
        while await dialogue.is_interrupted():
            pass
        if self._budget_is_spent():
            await asyncio.Future()
        used = self._tokens_used()
        size = self._context
        room = int(LAST_SHARE * size) - used if prompt.tools else size - used
        most = min(
            max(_LEAST_REPLY, min(size // 2, room)),
            prompt.max_tokens or size,
            dialogue.budget.most_output(self._most_input()),
        )
        try:
            if prompt.tools and transcript.last and used > FULL_SHARE * size:
                raise ContextFullError(size)
            must_act = self.was_sent_back and transcript.made_no_call and bool(prompt.tools)
            reply = await dialogue.ask(most, opening=CallOpening() if must_act else None)
        except ContextFullError as full:
            if not dialogue.budget.spent.turns:
                raise too_little_context() from None
            self._context = min(size, full.size or size)
            self.was_full = True
            raise ContextFullError(self._context) from None
        self.was_sent_back = False
        return reply

    def _budget_is_spent(self) -> bool:
        spent = self._dialogue.spent_budget(self._most_input())
        if spent and not self.budget_end.done():
            self.budget_end.set_result(spent)
        return self.budget_end.done()

    def _most_input(self) -> int:
        """An upper bound on the next prompt, at a token for each byte that is not counted yet."""
        transcript = self._dialogue.transcript
        opening = 0
        if transcript.beginning and not transcript.last:
            opening = len(transcript.beginning.model_dump_json(exclude=_NOT_SENT).encode())
        return ContextWindow(self._context, opening).most_input(transcript)

    def _tokens_used(self) -> int:
        """An estimate of the next prompt."""
        last = self._dialogue.transcript.last
        counted = last.usage.input_tokens + last.usage.output_tokens if last else 0
        return counted + (self._most_input() - counted) // _BYTES_A_TOKEN

    def _wire_id(self, position: int) -> str:
        """The program's id for a call of the last reply. It is the same after a resume."""
        return f"call_{self._dialogue.budget.spent.turns}_{position + 1}"


def _typed(call: ToolCall, tools: Sequence[Tool]) -> ToolCall:
    """Between tags every value is text, and the program wants what its schema says."""
    schema = next((tool.parameters for tool in tools if tool.name == call.name), {})
    arguments = dict(call.arguments)
    for name, value in call.arguments.items():
        with contextlib.suppress(
            LookupError, TypeError, AttributeError, ValueError, RecursionError
        ):
            if isinstance(value, str) and "string" not in json.dumps(_types(schema, name)):
                arguments[name] = json.loads(_PYTHON_WORDS.get(value, value), strict=False)
        typed = arguments[name]
        if typed is None:
            del arguments[name]
        elif isinstance(typed, float) and typed.is_integer():
            arguments[name] = int(typed)  # Codex asks for a number, and refuses 1000.0.
    return call.model_copy(update={"arguments": arguments})


def _types(schema: dict[str, Any], name: str) -> list[object]:
    own = schema["properties"][name]
    return [option.get("type", "string") for option in own.get("anyOf", [own])]


def _rewritten(said: Said) -> Reply:
    """A reply that the program kept, and of which we no longer have the tokens."""
    calls = (json.dumps({"name": call.name, "arguments": call.arguments}) for call in said.calls)
    return Reply(
        raw=said.text + "".join(f"\n{CALL_START}\n{call}\n{CALL_END}" for call in calls),
        text=said.text,
        calls=said.calls,
        served=Served(content_length=len(said.text), thinking_field=None),
    )
