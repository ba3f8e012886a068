"""The table of ways to write a tool call. A new family needs one row here.

Each row is checked against the family's own chat template, which is in llama.cpp's source.
"""
# DeepSeek's tags have full-width bars.
# ruff: noqa: RUF001

import functools
from dataclasses import dataclass

from teamrace.engine.models.formats import call_bodies
from teamrace.engine.models.formats.call_bodies import ReadBody, TaggedArguments

CALL_START, CALL_END = "<tool_call>", "</tool_call>"
LINE_START = "(?:^|(?<=</think>))"


@dataclass(frozen=True)
class CallStyle:
    example: str
    """A call to the tool NAME, whose argument KEY is the text VALUE."""
    head: str
    """The pattern of all that comes before the arguments. It may have the groups name and id."""
    body: ReadBody
    closing: str = "(?!)"
    """The pattern of any one mark that may follow the arguments."""
    tag: str = "(?!)"
    """The pattern of a mark that, at the start of a line, can only be an attempt at a call."""
    frames: str = "(?!)"
    """The pattern of the marks around a reply's plain text."""
    must_end_reply: bool = False
    """Whether it has no tags, so that it is a call only if it is whole and nothing follows it."""
    sign: str = ""
    """Text that is in every head. It spares a search for one that has no fixed beginning."""

    def opening(self, tool: str | None = None) -> str:
        """What begins a call, to this tool or to any."""
        if tool:
            written = self.example.partition("KEY")[0].replace("NAME", tool)
        else:
            written = self.example.partition("NAME")[0]
        return written.rstrip("=.:")  # The model's token may join such a sign to what follows.

    @functools.cached_property
    def last_tag(self) -> str:
        """The tag that ends the calls, if there is one."""
        return self.example[self.example.rindex("<") :] if self.example.endswith(">") else ""


_NAME = r"(?P<name>[\w.-]+)"
_ARGUMENTS = '{"KEY": "VALUE"}'
_CALL = '{"name": "NAME", "arguments": {"KEY": "VALUE"}}'
_BEFORE_JSON = r"\s*(?=[{\[])"
_QWEN_STRUCTURE = r"<parameter=|<function=|</function>\s*</?tool_call>|^</parameter>$"


def _json_between(start: str, end: str) -> CallStyle:
    example = f"{start}[{_CALL}]{end}"
    return CallStyle(example, start + _BEFORE_JSON, call_bodies.json_calls, end, tag=start)


def _dsml(block: str) -> CallStyle:
    return CallStyle(
        f'<｜DSML｜{block}>\n<｜DSML｜invoke name="NAME">\n'
        '<｜DSML｜parameter name="KEY" string="true">VALUE</｜DSML｜parameter>\n'
        f"</｜DSML｜invoke>\n</｜DSML｜{block}>",
        rf'(?:<｜DSML｜{block}>\s*)?<｜DSML｜invoke name="{_NAME}">',
        TaggedArguments(
            r'<｜DSML｜parameter name="(?P<key>[^"\n]*)"(?: string="(?:true|(?P<json>false))")?>',
            "</｜DSML｜parameter>",
            "</｜DSML｜invoke>",
        ),
        closing=f"</｜DSML｜{block}>",
        sign="<｜DSML｜invoke",
        tag=f"<｜DSML｜{block}>",
    )


COMMON = CallStyle(
    f"{CALL_START}\n{_CALL}\n{CALL_END}",
    r"<tool_call>\s*(?:```(?:json)?\s*)?(?=[{\[])",
    call_bodies.json_calls,
    closing=r"(?:```\s*)?</tool_call>",
    tag="<tool_call>",
)
"""Qwen 2.5 and 3, Hermes, Granite 4 and SmolLM3. A model with no style of its own is taught it."""

QWEN_XML = CallStyle(
    "<tool_call>\n<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>\n</tool_call>",
    # Qwen may drop the outer tag.
    rf"(?:<tool_call>\s*|{LINE_START})<function=(?P<name>[^<>\n]*)>(?!\{{)",
    TaggedArguments(
        r"<parameter=(?P<key>[^<>\n]*)>", "</parameter>", "</function>", _QWEN_STRUCTURE, r"\n?"
    ),
    closing="</tool_call>",
    sign="<function=",
    tag="<tool_call>",
)
"""Qwen 3.5 and later, Qwen3-Coder and Nemotron 3."""

UNTAGGED = CallStyle(
    _CALL,
    rf"{LINE_START} *(?:```\w*\s*)?(?:<(?!tool_call>)\w+>\s*)?"
    r'(?=(?:\[\s*)?\{\s*"name"\s*:\s*"[\w.-]+",\s*"arguments")',
    call_bodies.json_calls,
    closing=r"```|</\w+>",
    sign='"arguments"',
    must_end_reply=True,
)
"""Small models of any family leave out the tags, make up others, or use a fenced block."""

CALL_STYLES = {
    "JSON in <tool_call>": COMMON,
    "Qwen XML": QWEN_XML,
    "GLM": CallStyle(
        "<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>",
        rf"<tool_call>\s*{_NAME}(?=\s*(?:<arg_key>|</tool_call>|\Z))",
        TaggedArguments(
            r"<arg_key>(?P<key>[^<>\n]*)</arg_key>\s*<arg_value>",
            "</arg_value>",
            "</tool_call>",
            structure=r"</arg_key>\s*<arg_value>|<arg_key>\w+(?:</arg_key>|<arg_value>)",
        ),
        tag="<tool_call>",
    ),
    "gpt-oss": CallStyle(
        f"<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{_ARGUMENTS}",
        r"(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=(?!assistant)(?:functions\.)?"
        rf"{_NAME}(?:<\|channel\|>|<\|constrain\|>|[\w ])*<\|message\|>\s*",
        call_bodies.json_arguments,
        frames=r"(?:<\|end\|>)?<\|start\|>assistant|<\|channel\|>\w+<\|message\|>|<\|end\|>\Z",
        sign="<|message|>",
    ),
    "Gemma 4": CallStyle(
        '<|tool_call>call:NAME{KEY:<|"|>VALUE<|"|>}<tool_call|>',
        rf"<\|tool_call>call:{_NAME}(?=\{{)",
        call_bodies.gemma_arguments,
        closing=r"<tool_call\|>",
        tag=r"<\|tool_call>",
    ),
    "Mistral": CallStyle(
        f"[TOOL_CALLS]NAME[ARGS]{_ARGUMENTS}",
        rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\](?P<id>\w+))?\[ARGS\]\s*",
        call_bodies.json_arguments,
        tag=r"\[TOOL_CALLS\]",
    ),
    "Mistral Nemo": CallStyle(
        f"[TOOL_CALLS][{_CALL}]",
        rf"\[TOOL_CALLS\]{_BEFORE_JSON}",
        call_bodies.json_calls,
        tag=r"\[TOOL_CALLS\]",
    ),
    "DeepSeek V3.1": CallStyle(
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{_ARGUMENTS}"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        rf"(?:<｜tool▁calls▁begin｜>\s*)?<｜tool▁call▁begin｜>{_NAME}<｜tool▁sep｜>{_BEFORE_JSON}",
        call_bodies.json_arguments,
        closing="<｜tool▁calls?▁end｜>",
        sign="<｜tool▁sep｜>",
        tag="<｜tool▁calls▁begin｜>",
    ),
    "DeepSeek R1": CallStyle(
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n"
        f"```json\n{_ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        r"(?:<｜tool▁calls▁begin｜>\s*)?<｜tool▁call▁begin｜>function<｜tool▁sep｜>"
        rf"{_NAME}\s*```json\s*",
        call_bodies.json_arguments,
        closing="```|<｜tool▁calls?▁end｜>",
        sign="<｜tool▁sep｜>",
        tag="<｜tool▁calls▁begin｜>",
    ),
    "DeepSeek V3.2": _dsml("function_calls"),
    "DeepSeek V4": _dsml("tool_calls"),
    "Kimi K2": CallStyle(
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.NAME:0"
        f"<|tool_call_argument_begin|>{_ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
        r"(?:<\|tool_calls_section_begin\|>\s*)?<\|tool_call_begin\|>\s*"
        rf"(?P<id>(?:functions\.)?{_NAME}(?::\d+)?)\s*<\|tool_call_argument_begin\|>\s*",
        call_bodies.json_arguments,
        closing=r"<\|tool_call_end\|>|<\|tool_calls_section_end\|>",
        tag=r"<\|tool_calls_section_begin\|>",
        sign="<|tool_call_begin|>",
    ),
    "Kimi K3": CallStyle(
        '<|close|>response<|sep|><|open|>tools<|sep|><|open|>call tool="NAME" index="1"<|sep|>'
        '<|open|>argument key="KEY" type="string"<|sep|>VALUE<|close|>argument<|sep|>'
        "<|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>",
        rf'(?:<\|open\|>tools<\|sep\|>)?<\|open\|>call tool="{_NAME}"[^<>]*<\|sep\|>',
        TaggedArguments(
            r'<\|open\|>argument key="(?P<key>[^"]*)" type="(?:string|(?P<json>\w+))"<\|sep\|>',
            r"<\|close\|>argument<\|sep\|>",
            r"<\|close\|>call<\|sep\|>",
        ),
        closing=r"<\|close\|>(?:response|tools|message)<\|sep\|>",
        frames=r"<\|(?:open|close)\|>(?:response|message)<\|sep\|>",
        sign="<|open|>call",
    ),
    "MiniMax M2": CallStyle(
        '<minimax:tool_call>\n<invoke name="NAME">\n<parameter name="KEY">VALUE</parameter>\n'
        "</invoke>\n</minimax:tool_call>",
        rf'(?:<minimax:tool_call>\s*|^)<invoke name="{_NAME}">',
        TaggedArguments(r'<parameter name="(?P<key>[^"\n]*)">', "</parameter>", "</invoke>"),
        closing="</minimax:tool_call>",
        tag="<minimax:tool_call>",
        sign="<invoke name=",
    ),
    "MiniMax M3": CallStyle(
        ']<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name="NAME">]<]minimax[>[<KEY>VALUE'
        "]<]minimax[>[</KEY>]<]minimax[>[</invoke>\n]<]minimax[>[</tool_call>",
        rf'(?:\]<\]minimax\[>\[<tool_call>\s*)?\]<\]minimax\[>\[<invoke name="{_NAME}">',
        call_bodies.nested_arguments,
        closing=r"\]<\]minimax\[>\[</tool_call>",
        sign="<invoke name=",
    ),
    "MiniMax M1": _json_between("<tool_calls>", "</tool_calls>"),
    "Nemotron 2": _json_between("<TOOLCALL>", "</TOOLCALL>"),
    "Granite 3": CallStyle(
        f"<|tool_call|>[{_CALL}]",
        rf"<\|tool_call\|>{_BEFORE_JSON}",
        call_bodies.json_calls,
        tag=r"<\|tool_call\|>",
    ),
    "Llama 3": CallStyle(
        '{"name": "NAME", "parameters": {"KEY": "VALUE"}}',
        r'(?:<\|python_tag\|>|^)(?=\{\s*(?:"type"\s*:\s*"function",\s*)?'
        r'"name"\s*:\s*"[\w.-]+",\s*"parameters")',
        call_bodies.json_calls,
        sign='"parameters"',
    ),
}
