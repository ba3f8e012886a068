"""How much of a conversation's context is left.

Only the model counts tokens exactly. What it has not counted yet is taken at a token a byte, the
worst case, which digits reach. So the room for the hand-over note is always there.
"""

from dataclasses import dataclass

from teamrace.engine.agents.transcript import Transcript
from teamrace.engine.models.protocol import Brief

LEAST_CONTEXT = 512
LEAST_RESULT, LONGEST_RESULT = 160, 20_000
"""The bounds on a tool's result, in bytes."""

_MARKUP_PER_MESSAGE, _MARKUP_PER_BRIEF = 32, 512
_FOOTER = 40
"""The bytes in the usual line after a turn's last result."""
_HAND_OVER_PROMPT = 80
"""The tokens in the request for a hand-over note, with its markup."""


@dataclass
class ContextWindow:
    size: int
    brief_bytes: int

    @classmethod
    def of(cls, size: int, brief: Brief) -> "ContextWindow":
        return cls(size, len(brief.model_dump_json().encode()) + _MARKUP_PER_BRIEF)

    @property
    def for_note(self) -> int:
        return self.size // 12

    def most_input(self, transcript: Transcript) -> int:
        """An upper bound on the next prompt. A server may split the last reply anew."""
        if not (last := transcript.previous):
            return self.brief_bytes + _unread(transcript)
        written = len((last.raw + last.thinking).encode()) if last.served else 0
        return _counted(transcript) + written + _unread(transcript)

    def nearly_full(self, transcript: Transcript) -> bool:
        return transcript.last is not None and self._left(transcript) < self.size // 8

    def for_reply(self, transcript: Transcript) -> int:
        """The most tokens for the next reply, which must leave room for a short result."""
        left = self._left(transcript) - LEAST_RESULT - _FOOTER
        return max(self.size // 8, min(self.size // 2, left))

    def for_result(self, transcript: Transcript, footer: int = 0) -> int:
        """The most bytes for the next result. The calls still to come share what is left."""
        calls = len(transcript.calls_left)
        share = (self._left(transcript) - max(footer, _FOOTER)) // calls - _MARKUP_PER_MESSAGE
        return max(LEAST_RESULT, min(LONGEST_RESULT, max(400, self.size // 5), share))

    def shrink(self, transcript: Transcript, asked: int, told: int | None) -> bool:
        """Learn from the model's refusal to write `asked` tokens. Return whether it shrank."""
        before = self.size
        if not told or told < LEAST_CONTEXT:  # Some versions of vLLM tell a wrong one.
            told = max(LEAST_CONTEXT, int(0.8 * min(self.size, self._used(transcript) + asked)))
        self.size = min(self.size, told)
        return self.size < before

    def _used(self, transcript: Transcript) -> int:
        used = _counted(transcript) + _unread(transcript)
        return used if transcript.previous else (self.brief_bytes + used) // 3  # These are prose.

    def _left(self, transcript: Transcript) -> int:
        return self.size - self._used(transcript) - _HAND_OVER_PROMPT - self.for_note


def _counted(transcript: Transcript) -> int:
    usage = transcript.previous and transcript.previous.usage
    return usage.input_tokens + usage.output_tokens if usage else 0


def _unread(transcript: Transcript) -> int:
    return sum(len(item.text.encode()) + _MARKUP_PER_MESSAGE for item in transcript.inputs)
