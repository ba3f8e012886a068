"""A person's question for a copy of an agent, and the copy's answer. Neither is in the log."""

from teamrace.engine.frozen import Frozen


class Asked(Frozen):
    question: str
    answer: str


class Inquiry(Frozen):
    team: int
    agent: int
    question: str
    earlier: list[Asked] = []
    until: int | None = None
    """The last event that the copy knows of. With None, it is the agent as it is now."""


class Answered(Frozen):
    text: str
    until: int
    """The next question of this conversation gives it back."""
    input_tokens: int
    cached_tokens: int
    output_tokens: int
