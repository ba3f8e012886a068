"""The table of ways to mark thinking, and how a chat template shows which is its own."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class ThinkingStyle:
    start: str
    end: str
    then: str = ""
    """What stands between the end of the thinking and the reply."""
    end_is_shared: bool = False
    """Whether the same mark ends other parts of a reply too."""
    always: bool = False
    """Whether the model thinks in every reply, and has no switch for it."""

    @property
    def closing(self) -> str:
        return self.end + self.then

    @property
    def start_pattern(self) -> str:
        """Within a sentence or a line of code, the mark is only being talked about."""
        return rf"(?:^|(?<=[>\]])|(?<=>assistant)) *{re.escape(self.start)}"

    @property
    def end_pattern(self) -> str:
        """Between quotes, the mark is only being talked about."""
        end = re.escape(self.end)
        return rf"""(?<![`'"]){end}|{end}(?![`'"])"""


THINK = ThinkingStyle("<think>", "</think>", then="\n\n")
"""Qwen, GLM, DeepSeek, Kimi K2, MiniMax M2, Nemotron, Granite and SmolLM3."""

APRIEL = ThinkingStyle("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", then="\n")
"""Its template may name only the end."""

THINKING_STYLES = {
    "gpt-oss": ThinkingStyle(
        "<|channel|>analysis<|message|>",
        "<|end|>",
        then="<|start|>assistant",
        end_is_shared=True,
        always=True,
    ),
    "Gemma 4": ThinkingStyle("<|channel>thought", "<channel|>"),
    "Mistral": ThinkingStyle("[THINK]", "[/THINK]"),
    "Kimi K3": ThinkingStyle(
        "<|open|>think<|sep|>", "<|close|>think<|sep|>", then="<|open|>response<|sep|>"
    ),
    "MiniMax M3": ThinkingStyle("<mm:think>", "</mm:think>"),
    "Cohere": ThinkingStyle("<|START_THINKING|>", "<|END_THINKING|>"),
    "Apertus": ThinkingStyle("<|inner_prefix|>", "<|inner_suffix|>"),
    "Apriel": APRIEL,
    "Solar": ThinkingStyle("<|think|>", "<|end|>", then="<|begin|>assistant", end_is_shared=True),
    "<think>": THINK,
}

_OWN_TAG = re.compile(r"<((?:\w+[:|])think|think:\w+)>")


def thinking_style_in(text: str) -> ThinkingStyle | None:
    """The style that a template uses. Many families only add their own name to the usual tag."""
    for style in THINKING_STYLES.values():
        if style.start in text or (style is APRIEL and style.end in text):
            return style
    if tag := _OWN_TAG.search(text):
        return ThinkingStyle(tag[0], f"</{tag[1]}>")
    return None
