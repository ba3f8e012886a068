"""Find out what a chat template does, by having it render trial conversations.

A template is its own oracle: the style of its calls is the one that reads them back.
"""

from dataclasses import dataclass

from teamrace.engine.models.formats.call_styles import CALL_STYLES, COMMON, CallStyle
from teamrace.engine.models.formats.reply_format import ReplyFormat
from teamrace.engine.models.formats.thinking_styles import ThinkingStyle, thinking_style_in
from teamrace.engine.models.local.template_renderer import (
    FIRST_INPUT,
    REPLY,
    SYSTEM,
    THOUGHT,
    Message,
    TemplateRenderer,
    call_markers,
    calling,
    marker,
    message,
    result,
)
from teamrace.engine.models.protocol import Tool, ToolCall

_TRIAL_TOOL = Tool(
    name="trial_tool",
    description="A trial.",
    parameters={"type": "object", "properties": {"value": {"type": "string"}}, "required": []},
)
_QUOTED = 'a "quoted" result'


@dataclass(frozen=True)
class Habits:
    opening: list[Message]
    """The system prompt and the first input, in roles that the template has."""
    calls: CallStyle | None
    """None if the template has no calls, or none that can be read."""
    thinking: ThinkingStyle | None
    lists_tools: bool
    """Whether it tells the model all that it needs to make a call."""
    escapes_results: bool
    """Whether it writes a tool's result as a JSON string."""
    waits_to_be_told_to_think: bool
    """Whether only its default system prompt, which ours replaces, has the model think."""
    has_unknown_calls: bool
    has_unknown_thinking: bool

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.has_unknown_calls:
            found.append(
                "teamrace does not know how this model writes tool calls. It will be asked for "
                "JSON in <tool_call> tags, which it may follow less well."
            )
        if self.has_unknown_thinking:
            found.append(
                "teamrace cannot tell this model's thinking from its reply. Only the calls that "
                "end a reply will run, and its thinking cannot be limited."
            )
        return found


def habits_of(renderer: TemplateRenderer) -> Habits:
    opening = [message("system", SYSTEM), message("user", FIRST_INPUT)]
    if marker(SYSTEM) not in renderer.attempt(opening):
        opening = [message("user", SYSTEM, FIRST_INPUT)]
    prompt = renderer.attempt(opening, [_TRIAL_TOOL])
    default_prompt = renderer.attempt([message("user", FIRST_INPUT)], [_TRIAL_TOOL])
    with_call = renderer.attempt([*opening, calling(1), result(0)])
    own_style = next((style for style in CALL_STYLES.values() if _reads(style, with_call)), None)
    style = own_style or _taught_in(prompt)
    calls = style or _taught_in(default_prompt)
    lists_tools = _TRIAL_TOOL.name in prompt
    thinking = thinking_style_in(renderer.source + prompt)
    thought = dict.fromkeys(("reasoning_content", "thinking"), marker(THOUGHT))
    with_thought = renderer.attempt([*opening, calling(1) | thought, result(0)])
    with_quotes = renderer.attempt([*opening, calling(1), result(0) | {"content": _QUOTED}])
    return Habits(
        opening=opening,
        calls=calls,
        thinking=thinking,
        lists_tools=lists_tools and style is not None,
        escapes_results=_QUOTED.replace('"', '\\"') in with_quotes,
        waits_to_be_told_to_think=bool(
            thinking and thinking.start in default_prompt and thinking.start not in prompt
        ),
        has_unknown_calls=not calls and (lists_tools or marker(REPLY) in with_call),
        has_unknown_thinking=not thinking and marker(THOUGHT) in with_thought,
    )


def calls_in(style: CallStyle, conversation: str) -> tuple[list[ToolCall], str]:
    """The calls in a rendered skeleton, and all that follows them."""
    reply = conversation.partition(marker(FIRST_INPUT))[2]
    parts = ReplyFormat((style,), thinking=()).split(reply, is_cut=True)
    return parts.calls, reply[parts.calls_end :]


def _reads(style: CallStyle, conversation: str) -> bool:
    calls, _ = calls_in(style, conversation)
    wanted = (marker(call_markers(0)[1]), {"value": marker(REPLY)})
    is_read = [(call.name, call.arguments) for call in calls] == [wanted]
    return is_read and _first_tag(style) in conversation


def _taught_in(prompt: str) -> CallStyle | None:
    """Some templates say how to make a call, and have no way to render one."""
    for style in (COMMON, CALL_STYLES["Granite 3"]):
        if _first_tag(style) in prompt:
            return style
    return None


def _first_tag(style: CallStyle) -> str:
    """Styles that can read each other's calls differ in this."""
    tag, bracket, _ = style.opening().partition(">")
    return tag + bracket if bracket else ""
