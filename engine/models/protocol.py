"""What an agent needs of a model."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol

from pydantic import JsonValue

from teamrace.engine.config.value_types import Effort
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.speed import Speed
from teamrace.verifiers.common.errors import UserError

SMALLEST_FREE_MODEL = 1_000_000_000
TOO_SMALL = "A model this small shows that the machinery works, not that the method does."


def too_small_to_draft(name: str) -> UserError:
    return UserError(
        f"The model {name} is too small to write a task.",
        "Name a larger model, or a server. `teamrace tasks new` writes a task for you to edit.",
    )


def is_constrained(setting: Literal["auto", "free", "constrained"], parameters: int | None) -> bool:
    """Whether tool calls follow a grammar. Small models cannot write them freely."""
    is_small = parameters is not None and parameters < SMALLEST_FREE_MODEL
    return setting == "constrained" or (setting == "auto" and is_small)


class Tool(Frozen):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""

    def as_openai(self) -> dict[str, Any]:
        return {"type": "function", "function": self.model_dump()}


class ToolCall(Frozen):
    id: str
    name: str = ""
    arguments: dict[str, JsonValue] = {}
    error: str | None = None
    """Why the call could not be read."""


class Brief(Frozen):
    """The start of a conversation. Agents with equal briefs share one computed prefix."""

    system: str
    tools: list[Tool]


class Speaker(Frozen):
    """Whose conversation it is, so that a model can serve teams equally."""

    team: int
    agent: int
    team_size: int
    is_copy: bool = False
    """Whether it is a copy of that agent. A copy may use the agent's cache, but not its share."""

    @property
    def original(self) -> "Speaker":
        return self.model_copy(update={"is_copy": False})


class Input(Frozen):
    """A message to the model: the result of a call, or else a user's message."""

    text: str
    call: ToolCall | None = None


class CallOpening(Frozen):
    """The reply must begin a call. Its arguments, and what follows it, are the model's choice."""

    tool: str | None = None
    """A local model is held to this tool. Not every server can be."""


class Request(Frozen):
    inputs: list[Input]
    max_tokens: int
    seed: int
    must_call: list[Tool] = []
    """If given, the reply is constrained to be one call to one of these."""
    opening: CallOpening | None = None
    is_optional: bool = False
    """Whether the run can do without it. If so, a server that fails is not waited for."""


class Usage(Frozen):
    input_tokens: int = 0
    """The whole prompt, cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0


class Served(Frozen):
    """How a server gave a reply, so that it can be sent back in the same form."""

    content_length: int
    """The rest of `raw` is calls that the server parsed itself."""
    thinking_field: str | None
    extras: dict[str, JsonValue] = {}
    """The server's own fields on the message, such as a signature."""
    call_extras: list[dict[str, JsonValue]] = []
    """The same for each call."""


Cut = Literal["thinking", "reply", "loop"]


class Reply(Frozen):
    raw: str
    thinking: str = ""
    text: str = ""
    calls: list[ToolCall] = []
    cut: Cut | None = None
    """Which limit it ran into, or that it kept repeating itself."""
    usage: Usage = Usage()
    token_ids: list[int] = []
    served: Served | None = None


class Exchange(Frozen):
    """An earlier turn of a conversation."""

    inputs: list[Input]
    reply: Reply


class ChatFormat(Frozen):
    """All that turns a transcript into a local model's prompt."""

    template: str
    effort: Effort | None
    bos: str
    eos: str


class ModelInfo(Frozen):
    name: str
    device: str
    context: int
    constrained: bool
    parameters: int | None = None
    """How many the model has. Few servers tell."""
    plan: str = ""
    warnings: list[str] = []
    alarm: str | None = None
    """A GPU that the model could not use, with the fix."""
    speed: Speed | None = None
    chat: ChatFormat | None = None
    turn_tokens: int | None = None
    """The length of reply to expect, if the model is set to think hard."""


class ContextFullError(Exception):
    """The conversation has no room for the request."""

    def __init__(self, size: int | None = None) -> None:
        super().__init__(size)
        self.size = size
        """The true size of the context, if the model told it."""


class RequestFailedError(Exception):
    """The model serves others, but not this request."""


OnText = Callable[[str], None]


class Conversation(Protocol):
    async def reply(self, request: Request, on_text: OnText) -> Reply:
        """Raises ContextFullError, RequestFailedError, or if the model is lost, a UserError."""
        ...

    def close(self) -> None: ...


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def open(
        self, brief: Brief, speaker: Speaker, earlier: Sequence[Exchange] = ()
    ) -> Conversation: ...

    def hold(self) -> AbstractAsyncContextManager[None]:
        """Leave this machine's processors idle for the length of a block."""
        ...


NO_AGENT = Speaker(team=0, agent=0, team_size=1)


async def reply_once(model: Model, brief: Brief, request: Request) -> Reply:
    """Make one request of the run's own, which belongs to no agent and has a fresh context."""
    conversation = model.open(brief, NO_AGENT)
    try:
        return await conversation.reply(request, lambda text: None)
    finally:
        conversation.close()
