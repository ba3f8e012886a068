"""Copies of agents, which answer a person's questions. They have no tools, and store nothing."""

import asyncio
import zlib
from collections.abc import Sequence

from teamrace.engine import prompts
from teamrace.engine.agents.context_window import ContextWindow
from teamrace.engine.agents.transcript import Transcript
from teamrace.engine.bus.inquiry import Asked, Inquiry
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.protocol import (
    Brief,
    Conversation,
    Exchange,
    Input,
    Model,
    Reply,
    Request,
    Speaker,
    ToolCall,
)
from teamrace.engine.record import events

KEPT_SECONDS = 600
MOST_KEPT = 2
"""This many copies keep their cache for a further question."""

_LEAST_TOKENS = 256
_MOST_TOKENS = 8192

_Key = tuple[int, int, int | None, tuple[Asked, ...]]


class CopyRequest(Frozen):
    """All that a model needs to answer as an agent would."""

    inquiry: Inquiry
    """Its `until` is set."""
    speaker: Speaker
    brief: Brief
    earlier: list[Exchange]
    request: Request


def copy_request(
    inquiry: Inquiry, speaker: Speaker, brief: Brief, past: Sequence[events.AnyEvent], context: int
) -> CopyRequest:
    """`past` is the agent's own events, from the start of one transcript."""
    transcript = Transcript()
    earlier = transcript.replay(past)
    brief = transcript.beginning.brief if transcript.beginning else brief
    used = ContextWindow.of(context, brief).most_input(transcript)
    # Every call needs a result, and results come before messages.
    unread = transcript.inputs
    results = len(transcript.results)
    inputs = [*unread[:results], *_refusals(transcript.calls_left), *unread[results:]]
    for number, asked in enumerate(inquiry.earlier):
        inputs.append(_question(asked.question, is_first=not number))
        earlier.append(Exchange(inputs=inputs, reply=Reply(raw=asked.answer, text=asked.answer)))
        used += len(f"{asked.question}{asked.answer}".encode())
        inputs = []
    inputs.append(_question(inquiry.question, is_first=not inquiry.earlier))
    used += len(inputs[-1].text.encode())
    request = Request(
        inputs=inputs,
        max_tokens=max(_LEAST_TOKENS, min(_MOST_TOKENS, context - used)),
        seed=zlib.crc32(inquiry.model_dump_json().encode()) >> 1,
        is_optional=True,
    )
    return CopyRequest(
        inquiry=inquiry,
        speaker=speaker.model_copy(update={"is_copy": True}),
        brief=brief,
        earlier=earlier,
        request=request,
    )


class Copies:
    def __init__(self) -> None:
        self._kept: dict[_Key, tuple[Conversation, asyncio.TimerHandle]] = {}

    async def reply(self, model: Model, asked: CopyRequest) -> Reply:
        """A copy that calls a tool is told once that none runs. Raises as a `Conversation` does."""
        conversation = self._take(_key(asked.inquiry))
        conversation = conversation or model.open(asked.brief, asked.speaker, asked.earlier)
        try:
            reply = await conversation.reply(asked.request, lambda text: None)
            if reply.calls:
                again = asked.request.model_copy(update={"inputs": _refusals(reply.calls)})
                reply = await conversation.reply(again, lambda text: None)
        except BaseException:
            conversation.close()
            raise
        if reply.calls:
            conversation.close()
        else:
            said = Asked(question=asked.inquiry.question, answer=words_of(reply))
            self._keep(_key(asked.inquiry, said), conversation)
        return reply

    def close(self) -> None:
        for key in list(self._kept):
            self._drop(key)

    def _keep(self, key: _Key, conversation: Conversation) -> None:
        self._drop(key)
        timer = asyncio.get_running_loop().call_later(KEPT_SECONDS, self._drop, key)
        self._kept[key] = conversation, timer
        for oldest in list(self._kept)[:-MOST_KEPT]:
            self._drop(oldest)

    def _take(self, key: _Key) -> Conversation | None:
        if key not in self._kept:
            return None
        conversation, timer = self._kept.pop(key)
        timer.cancel()
        return conversation

    def _drop(self, key: _Key) -> None:
        if conversation := self._take(key):
            conversation.close()


def words_of(reply: Reply) -> str:
    """A reply that is all thinking, or all calls, is still shown."""
    return reply.text.strip() or reply.thinking.strip() or reply.raw.strip()


def _key(inquiry: Inquiry, *then: Asked) -> _Key:
    """A copy is known by all that it has heard and said."""
    return inquiry.team, inquiry.agent, inquiry.until, (*inquiry.earlier, *then)


def _question(text: str, *, is_first: bool) -> Input:
    return Input(text=prompts.render("question", question=text, is_first=is_first))


def _refusals(calls: Sequence[ToolCall]) -> list[Input]:
    return [Input(text=prompts.render("no_tools"), call=call) for call in calls]
