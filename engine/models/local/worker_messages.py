"""The lines of JSON between the engine and the model's process."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from teamrace.engine.config.value_types import Effort, Sampling
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.protocol import Brief, ChatFormat, Exchange, Reply, Request, Speaker
from teamrace.engine.models.speed import Speed
from teamrace.engine.record.events import ModelStatus


class Load(Frozen):
    """What to load. It is always the first line."""

    path: Path
    plan: Plan
    template: str
    spill_folder: Path
    effort: Effort | None
    thinking_tokens: int | None
    sampling: Sampling


class Opening(Frozen):
    speaker: Speaker
    brief: Brief
    history: list[int]
    """The tokens after the prefix, if an earlier process began this conversation."""
    earlier: list[Exchange]
    """The turns so far, if an earlier engine began this conversation and its tokens are gone."""


class Ask(Frozen):
    type: Literal["ask"] = "ask"
    conversation: int
    opening: Opening | None
    request: Request


class Close(Frozen):
    type: Literal["close"] = "close"
    conversation: int


class Hold(Frozen):
    """Stop decoding, or go on. A stop is sent back once it has taken effect."""

    type: Literal["hold"] = "hold"
    held: bool


class Loaded(Frozen):
    type: Literal["loaded"] = "loaded"
    speed: Speed
    chat: ChatFormat


class LoadFailed(Frozen):
    type: Literal["load_failed"] = "load_failed"
    reason: str


class Progress(Frozen):
    type: Literal["progress"] = "progress"
    status: ModelStatus
    texts: dict[int, str] = {}


class Remark(Frozen):
    """Something that the user should be told."""

    type: Literal["remark"] = "remark"
    text: str


class Answer(Frozen):
    type: Literal["answer"] = "answer"
    conversation: int
    reply: Reply | None
    """None if the context is full, or the request failed."""
    failure: str = ""
    added: list[int] = []
    """The tokens that the request's inputs, and any earlier exchanges, became."""


AnyOrder = Ask | Close | Hold
ORDER: TypeAdapter[AnyOrder] = TypeAdapter(Annotated[AnyOrder, Field(discriminator="type")])
AnyReport = Loaded | LoadFailed | Progress | Remark | Answer | Hold
REPORT: TypeAdapter[AnyReport] = TypeAdapter(Annotated[AnyReport, Field(discriminator="type")])
