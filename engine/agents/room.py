"""How much of a conversation's context is left. Only the model counts tokens exactly."""

from teamrace.engine.models.protocol import Brief, Input

_MARKUP_PER_MESSAGE, _MARKUP_PER_BRIEF = 32, 512
_BYTES_PER_TOKEN = 2  # Numbers and code are denser than prose.


class Room:
    def __init__(self, size: int, brief: Brief) -> None:
        self.size = size
        self.used = 0
        """As of the last reply."""
        self.for_note = size // 12
        self._brief_bytes = len(brief.model_dump_json().encode()) + _MARKUP_PER_BRIEF

    def most_input(self, inputs: list[Input]) -> int:
        """An upper bound on the next prompt, since no token is shorter than a byte."""
        return (self.used or self._brief_bytes) + _bytes(inputs)

    def nearly_full(self, inputs: list[Input]) -> bool:
        return self.used > 0 and self._left(inputs) < self.size // 8

    def for_reply(self, inputs: list[Input]) -> int:
        return max(self.size // 8, min(self.size // 2, self._left(inputs)))

    def _left(self, inputs: list[Input]) -> int:
        """What remains once the hand-over note, and the results before it, have their room."""
        used = self.used or self._brief_bytes // 3
        return self.size - used - _bytes(inputs) // _BYTES_PER_TOKEN - 2 * self.for_note


def max_result(context: int) -> int:
    """The longest tool result, in characters."""
    return max(400, min(20_000, context // 5))


def _bytes(inputs: list[Input]) -> int:
    return sum(len(item.text.encode()) + _MARKUP_PER_MESSAGE for item in inputs)
