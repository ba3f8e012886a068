"""Split what a model wrote into thinking, text and tool calls. It is the same for every family."""

import functools
import re
from dataclasses import dataclass, field, replace

from teamrace.engine.models.formats.call_bodies import (
    AmbiguousCallError,
    MalformedCallError,
    TaggedArguments,
)
from teamrace.engine.models.formats.call_styles import (
    CALL_STYLES,
    COMMON,
    LINE_START,
    QWEN_XML,
    UNTAGGED,
    CallStyle,
)
from teamrace.engine.models.formats.thinking_styles import THINK, THINKING_STYLES, ThinkingStyle
from teamrace.engine.models.protocol import ToolCall

CUT_OFF = "it was cut off. Keep calls short, and have a program write long or repetitive data"
_END_OF_UNSEEN_THINKING = re.compile(f"^{THINK.end}", re.MULTILINE)


@dataclass(frozen=True)
class Parts:
    thinking: str
    text: str
    calls: list[ToolCall]
    calls_end: int = 0
    """Where in the reply its last call ends."""
    is_untagged: bool = False
    """Whether that call is only JSON, which any text after it would make a mere example."""
    is_thinking: bool = False
    """Whether the reply ends within its thinking."""


@dataclass(frozen=True)
class ReplyFormat:
    calls: tuple[CallStyle, ...]
    """The model's own comes first."""
    thinking: tuple[ThinkingStyle, ...]
    only_last_calls: bool = False
    """For thinking that cannot be told from text. Then only calls that end the reply count."""
    thinking_is_off: bool = False
    """Then a stray end of thinking, just after a call, does not make that call a thought."""

    @classmethod
    def of(cls, calls: CallStyle, thinking: ThinkingStyle | None) -> "ReplyFormat":
        """A model may slip into the commonest styles, whatever its own is."""
        return cls(
            calls=tuple(dict.fromkeys([calls, COMMON, QWEN_XML, UNTAGGED])),
            thinking=tuple(dict.fromkeys([thinking or THINK, THINK])),
        )

    def split(self, raw: str, *, starts_thinking: bool = False, is_cut: bool = False) -> Parts:
        """`starts_thinking` says that the prompt opened the thinking, `is_cut` that a limit
        ended the reply."""
        reading = _Reading(self, raw, is_cut)
        if starts_thinking:
            reading.think(self.thinking[0])
        while reading.step():
            pass
        parts = reading.parts()
        if parts.text or parts.calls or is_cut or not parts.thinking.endswith("</tool_call>"):
            return parts
        return self._with_last_thought_as_calls(parts)

    def _with_last_thought_as_calls(self, parts: Parts) -> Parts:
        """Qwen may forget to stop thinking, make its calls, and end its reply there."""
        reading = _Reading(ReplyFormat(self.calls, (), only_last_calls=True), parts.thinking, False)
        while reading.step():
            pass
        found = reading.parts()
        return Parts(found.text, "", found.calls) if found.calls else parts

    @functools.cached_property
    def marks(self) -> list[tuple[re.Pattern[str], re.Pattern[str], "_Mark"]]:
        """All that changes how the text after it is read. Of two at one place, the first wins.

        Each has a sign, which is quick to search for and is part of any match, and its pattern.
        """
        rows: list[tuple[str, str, _Mark]] = []
        for style in self.calls:
            rows.append((re.escape(style.sign), style.head, _Head(style)))
        for style in self.calls:
            rows.append((style.tag, f"{LINE_START}(?:{style.tag})", _Attempt(style)))
        for thinking in self.thinking:
            rows.append((re.escape(thinking.start), thinking.start_pattern, _Start(thinking)))
            if not thinking.end_is_shared:
                end = re.escape(thinking.end)
                not_in_a_sentence = f"(?!(?<= ){end} )"
                rows.append((end, f"{not_in_a_sentence}(?:{thinking.end_pattern})", _End()))
        return [
            (re.compile(sign), re.compile(pattern, re.MULTILINE), mark)
            for sign, pattern, mark in rows
            if "(?!)" not in pattern
        ]

    @functools.cached_property
    def frames(self) -> list[re.Pattern[str]]:
        """The marks around plain text, for those styles that have any."""
        return [re.compile(style.frames) for style in self.calls if style.frames != "(?!)"]


USUAL_FORMAT = ReplyFormat.of(COMMON, THINK)
_LLAMA = CALL_STYLES["Llama 3"]
ANY_FORMAT = ReplyFormat(
    calls=(
        *(style for style in CALL_STYLES.values() if style is not _LLAMA),
        # From a model of any other family, this is only JSON.
        replace(_LLAMA, must_end_reply=True),
        UNTAGGED,
    ),
    thinking=(THINK, *THINKING_STYLES.values()),
)
"""For a server, whose model's template is not known."""


def after_closings(style: CallStyle, text: str, position: int) -> int:
    """Where the closing marks that stand at this position end."""
    closings = re.compile(rf"(?:\s*(?:{style.closing}))+").match(text, position)
    return closings.end() if closings else position


@dataclass(frozen=True)
class _Head:
    style: CallStyle


@dataclass(frozen=True)
class _Attempt:
    """A call's tag, with no proper head after it."""

    style: CallStyle


@dataclass(frozen=True)
class _Start:
    style: ThinkingStyle


class _End:
    """The end of thinking whose start was in the prompt, or that went on after it was closed."""


_Mark = _Head | _Attempt | _Start | _End


@dataclass
class _Reading:
    """One pass through a reply. A mark within a call's values is never looked at."""

    format: ReplyFormat
    raw: str
    is_cut: bool
    position: int = 0
    thought_until: int = 0
    calls_start: int = 0
    calls_end: int = 0
    is_thinking: bool = False
    last_style: CallStyle | None = None
    thoughts: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    upcoming: dict[int, re.Match[str] | None] = field(default_factory=dict)
    """The next match of each mark, so that a long reply is searched only once for each."""

    def step(self) -> bool:
        """Read up to and through the next mark. Return whether there was one."""
        found = self._next_mark()
        self._take_text(found[0].start() if found else len(self.raw))
        match found:
            case None:
                return False
            case start, _Start(thinking):
                self.position = start.end()
                self.think(thinking)
            case end, _End():
                self._take_as_thought(end)
            case head, _Head(style):
                self._take_call(head, style)
            case tag, _Attempt(style):
                self._take_attempt(tag, style)
        return True

    def think(self, style: ThinkingStyle) -> None:
        end = re.compile(style.end_pattern).search(self.raw, self.position)
        thought = self.raw[self.position : end.start() if end else None]
        self.thoughts.append(thought.lstrip().removeprefix(style.start))
        self.is_thinking = not end
        self.position = self.thought_until = end.end() if end else len(self.raw)

    def parts(self) -> Parts:
        text = "".join(self.texts)
        for frames in self.format.frames:
            text = frames.sub("", text)
        calls: list[ToolCall] = []
        for number, call in enumerate(self.calls, start=1):
            is_unique = call.id and all(call.id != earlier.id for earlier in calls)
            calls.append(call if is_unique else call.model_copy(update={"id": f"call_{number}"}))
        thinking = "\n\n".join(filter(None, map(str.strip, self.thoughts)))
        is_untagged = self.last_style is UNTAGGED
        return Parts(thinking, text.strip(), calls, self.calls_end, is_untagged, self.is_thinking)

    def _next_mark(self) -> tuple[re.Match[str], _Mark] | None:
        found = []
        for index, (sign, pattern, mark) in enumerate(self.format.marks):
            match = self.upcoming.get(index)
            if index not in self.upcoming or (match and match.start() < self.position):
                is_possible = sign.search(self.raw, self.position)
                match = pattern.search(self.raw, self.position) if is_possible else None
                self.upcoming[index] = match
            if match:
                found.append((match, mark))
        return min(found, key=lambda pair: pair[0].start(), default=None)

    def _take_text(self, end: int) -> None:
        text = self.raw[self.position : end]
        self.position = end
        if self.calls and text.strip() and self.format.only_last_calls:
            self.texts.append(self.raw[self.calls_start : self.calls_end])
            self.calls.clear()
        self.texts.append(text)
        if self.calls and self.last_style and isinstance(self.last_style.body, TaggedArguments):
            try:
                self.last_style.body.check_text_after(text)
            except AmbiguousCallError as error:
                self.calls[-1] = ToolCall(id="", name=self.calls[-1].name, error=str(error))

    def _take_as_thought(self, end: re.Match[str]) -> None:
        follows_a_call = self.calls and not self.raw[self.calls_end : end.start()].strip()
        if not (self.format.thinking_is_off and follows_a_call):
            self.thoughts.append(self.raw[self.thought_until : end.start()])
            self.texts.clear()
            self.calls.clear()
        self.position = self.thought_until = end.end()

    def _take_call(self, head: re.Match[str], style: CallStyle) -> None:
        try:
            calls, end = style.body(head, self.is_cut)
        except MalformedCallError as error:
            if style.must_end_reply:
                self._take_text(head.end() + 1)
            else:
                self._refuse(head, style, error)
            return
        end = after_closings(style, self.raw, end)
        if style.must_end_reply and (self.calls or self.raw[end:].strip()):
            self._take_text(end)
        else:
            self._add(calls, style, end)

    def _take_attempt(self, tag: re.Match[str], style: CallStyle) -> None:
        is_doubled = re.compile(rf"\s*(?:{style.tag})").match(self.raw, tag.end())
        is_meant_to_close = self.calls and not self.raw[tag.end() :].strip()
        if is_doubled or is_meant_to_close:
            self.position = tag.end()
        else:
            example = self.format.calls[0].example
            self._refuse(tag, style, MalformedCallError(f"it must have this form: {example}"))

    def _refuse(self, head: re.Match[str], style: CallStyle, error: MalformedCallError) -> None:
        """Reading goes on after the call's closing mark, since its values may hold anything."""
        closing = re.compile(style.closing).search(self.raw, head.end())
        end = len(self.raw)
        if closing and not isinstance(error, AmbiguousCallError):
            end = after_closings(style, self.raw, closing.start())
        # The broken call may be a draft, in thinking that the prompt opened.
        may_be_thinking = not self.thoughts and not self.format.thinking_is_off
        thinking_end = _END_OF_UNSEEN_THINKING.search(self.raw, head.end(), end)
        if may_be_thinking and thinking_end:
            self._take_as_thought(thinking_end)
        elif self.is_cut and not closing:
            self._add([ToolCall(id="", error=CUT_OFF)], style, end)
        else:
            self._add([ToolCall(id="", error=str(error))], style, end)

    def _add(self, calls: list[ToolCall], style: CallStyle, end: int) -> None:
        if not self.calls:
            self.calls_start = self.position
        self.calls += calls
        self.last_style = style
        self.position = self.calls_end = end
