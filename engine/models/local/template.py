"""Turn messages into prompt text with the GGUF's own chat template, one addition at a time.

A transcript is never rendered again as a whole, since that could differ from the tokens in the
cache. Instead the template renders a skeleton with markers, and only the new part is cut out.
"""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from teamrace.engine import prompts
from teamrace.engine.config.value_types import Effort
from teamrace.engine.models.formats.call_styles import COMMON
from teamrace.engine.models.formats.reply_format import ReplyFormat, after_closings
from teamrace.engine.models.local.template_habits import calls_in, habits_of
from teamrace.engine.models.local.template_renderer import (
    FIRST_INPUT,
    MARKER,
    NEW_INPUT,
    REPLY,
    SYSTEM,
    Message,
    TemplateRenderer,
    call_markers,
    calling,
    marker,
    message,
    result,
    saying,
)
from teamrace.engine.models.protocol import Brief, ChatFormat, Input
from teamrace.verifiers.common.errors import UserError

_SPACE_BEFORE_A_TAG = re.compile(r"\A\s+(?=[<\[])")
_SYSTEM_PROMPT = re.compile(rf"{marker(SYSTEM)}\s*")


@dataclass(frozen=True)
class Piece:
    text: str
    markup: bool
    """Whether the template wrote it. Only then may it hold control tokens."""


class ChatTemplate:
    def __init__(
        self, source: str, *, effort: Effort | None = None, bos: str = "", eos: str = ""
    ) -> None:
        try:
            self._renderer = TemplateRenderer(source, effort, bos, eos)
            self._renderer.render([message("user", FIRST_INPUT)])
        except Exception as error:  # A template is a program, and can raise anything.
            fix = "Use another GGUF."
            if effort:
                ChatTemplate(source, bos=bos, eos=eos)  # This raises if the effort is not at fault.
                fix = "Choose another --reasoning-effort."
            cause = f"The model's chat template fails: {str(error).rstrip('.')}."
            raise UserError(cause, fix) from None
        self.habits = habits_of(self._renderer)
        self.takes_effort = self._renderer.takes_effort
        self.thinks = self.habits.thinking is not None and effort != "none"
        self.format = replace(
            ReplyFormat.of(self.habits.calls or COMMON, self.habits.thinking),
            only_last_calls=self.habits.has_unknown_thinking,
            thinking_is_off=not self.thinks,
        )
        self._thinking = self.format.thinking[0]
        if self._thinking.always and not self.thinks:
            self._renderer.think_least()
        self._after_reply = functools.cache(self._skeleton_after_reply)
        self._after_reply(0, True)  # A template that cannot go on is refused now.

    @classmethod
    def of(cls, chat: ChatFormat) -> "ChatTemplate":
        return cls(chat.template, effort=chat.effort, bos=chat.bos, eos=chat.eos)

    def start(self, brief: Brief, *first: Input) -> tuple[list[Piece], list[Piece]]:
        """The prefix that agents with this brief share, and one agent's own first part."""
        contents = {SYSTEM: brief.system, FIRST_INPUT: _joined(first)}
        if self.habits.lists_tools or not brief.tools:
            text = self._renderer.render(self.habits.opening, brief.tools)
        else:
            contents[SYSTEM] = prompts.render("tools", system=brief.system, tools=brief.tools)
            with_example = f"{marker(SYSTEM)}\n{self.format.calls[0].example}"
            text = self._renderer.render(self.habits.opening).replace(marker(SYSTEM), with_example)
        shared, own_start, own = self._with_thinking_set(text).partition(marker(FIRST_INPUT))
        return _pieces(shared, contents), _pieces(own_start + own, contents)

    def after_reply(self, inputs: Sequence[Input]) -> list[Piece]:
        """All from the end of the model's last reply to the start of its next."""
        told = [item for item in inputs if not item.call]
        contents = {NEW_INPUT: _joined(told)}
        results = [(item.call, item.text) for item in inputs if item.call]
        for index, (call, text) in enumerate(results):
            if self.habits.escapes_results:
                text = json.dumps(text.strip(), ensure_ascii=False)[1:-1]
            values = (call.id, call.name or "unknown", text)
            contents.update(zip(call_markers(index), values, strict=True))
        return _pieces(self._after_reply(len(results), bool(told) or not results), contents)

    def opens_thinking(self, pieces: list[Piece]) -> bool:
        return pieces[-1].markup and pieces[-1].text.rstrip().endswith(self._thinking.start)

    def call_opening(self, pieces: list[Piece], tool: str | None = None) -> str:
        """What a reply after these pieces begins with, if it is to be a call and nothing else."""
        return self._thinking_end(pieces) + self.format.calls[0].opening(tool)

    def written(self, raw: str, pieces: list[Piece]) -> list[Piece]:
        """A reply that did not come from this model, as it follows these pieces."""
        return [Piece(self._thinking_end(pieces), markup=True), Piece(raw, markup=False)]

    def _thinking_end(self, pieces: list[Piece]) -> str:
        return self._thinking.closing if self.opens_thinking(pieces) else ""

    def _with_thinking_set(self, prompt: str) -> str:
        """Open or close the thinking, where the template leaves it otherwise than is wanted."""
        style = self._thinking
        if prompt.rstrip().endswith(style.start):
            return prompt if self.thinks else prompt + style.closing
        if self.thinks and self.habits.waits_to_be_told_to_think:
            return prompt + style.start
        if style.always and not self.thinks:
            return prompt + style.start + style.closing
        return prompt

    def _skeleton_after_reply(self, results: int, has_message: bool) -> str:
        """Take the first arrangement of which the template leaves nothing out."""
        needed = [marker(call_markers(index)[2]) for index in range(results)]
        if has_message:
            needed.append(marker(NEW_INPUT))
        for messages in self._arrangements(results, has_message):
            text = self._renderer.attempt([*self.habits.opening, *messages])
            tail = (
                self._after_calls(text) if "tool_calls" in messages[0] else self._after_text(text)
            )
            tail = _SYSTEM_PROMPT.sub("", tail)  # Mistral Nemo moves it to the last message.
            if all(each in tail for each in needed):
                # The model writes any space itself, up to the token that ends its reply.
                return self._with_thinking_set(_SPACE_BEFORE_A_TAG.sub("", tail))
        raise UserError(
            "The model's chat template has no way to go on after a reply.",
            "Use the GGUF of a chat model.",
        )

    def _arrangements(self, count: int, has_message: bool) -> Iterator[list[Message]]:
        """The ways to put a reply, its results and a message to a template, the best first."""
        results = [result(index) for index in range(count)]
        endings = [results]
        if has_message:
            endings = [[*results, message("user", NEW_INPUT)]]
            if results:  # Mistral takes no message after a result.
                endings.append([*results[:-1], result(count - 1, NEW_INPUT)])
        if results and self.habits.calls:
            # Llama takes one call in a reply, and SmolLM3 takes calls only as text.
            for reply in (calling(count), calling(1), saying()):
                yield from ([reply, *ending] for ending in endings)
        numbers = [call_markers(index)[2] for index in range(count)]
        if has_message:
            numbers.append(NEW_INPUT)
        yield [saying(), message("user", *numbers)]

    def _after_calls(self, conversation: str) -> str:
        calls, tail = calls_in(self.format.calls[0], conversation)
        for index, call in enumerate(calls):
            if MARKER.search(call.id):  # Kimi makes up ids, where the model's own belong.
                tail = tail.replace(call.id, marker(call_markers(index)[0]))
        return tail if calls else ""

    def _after_text(self, conversation: str) -> str:
        tail = conversation.partition(marker(REPLY))[2]
        return tail[after_closings(self.format.calls[0], tail, 0) :]


def _joined(inputs: Sequence[Input]) -> str:
    return "\n\n".join(item.text for item in inputs)


def _pieces(skeleton: str, contents: dict[int, str]) -> list[Piece]:
    return [
        Piece(contents[int(part)].strip(), markup=False) if index % 2 else Piece(part, markup=True)
        for index, part in enumerate(MARKER.split(skeleton))
        if part
    ]
