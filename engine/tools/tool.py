"""The base class of all tools."""

import contextlib
import inspect
import json
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from teamrace.engine.models.protocol import Tool
from teamrace.engine.record import events
from teamrace.engine.teams.member import Workspace
from teamrace.tasks.definition.task import Task

Event = TypeVar("Event", bound=events.AnyEvent)

_ABSENT = (None, "", "None", "null")
"""Models write these for an optional argument that they mean to leave out."""


class BadCallError(Exception):
    """A call cannot be carried out. The message goes to the agent."""


class CommandFailedError(Exception):
    """A call was carried out, and its command failed. The message goes to the agent."""

    def __init__(self, told: str, fault: str) -> None:
        super().__init__(told)
        self.fault = fault


@dataclass(frozen=True)
class CallContext:
    """Where a call runs, and what it had done if an engine was killed during it."""

    workspace: Workspace
    call_id: str
    begun: Sequence[events.AnyEvent] = ()
    """The events that an earlier attempt at this call stored."""

    def stored(self, kind: type[Event]) -> Event | None:
        """The event of that kind from an earlier attempt. A tool must not store it twice."""
        return next((event for event in self.begun if isinstance(event, kind)), None)

    async def mark_started(self) -> None:
        """Store `ToolStarted`, just before a step that is not safe to repeat."""
        who = self.workspace.speaker
        started = events.ToolStarted(team=who.team, agent=who.agent, call_id=self.call_id)
        await self.workspace.store.emit(started)


class AgentTool(BaseModel):
    """One call of a tool.

    A subclass's name, in snake case, is the tool's name. Its docstring is the description that
    the model reads, and its fields are the arguments.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    position: ClassVar[int] = 100
    """Tools are listed to the model by this, and then by name."""
    needs_teammates: ClassVar[bool] = False

    @abstractmethod
    async def run(self, call: CallContext) -> str:
        """Carry the call out, and return what the agent is told. After a kill it runs again."""

    @classmethod
    def offered(cls, task: Task) -> Tool:
        """The tool as it is described to a model."""
        return cls.described(cls.parameters())

    @classmethod
    def constrained(cls, task: Task, posts: Sequence[int]) -> Tool | None:
        """The calls that a grammar lets a small model make. By default it cannot use the tool."""
        return None

    @classmethod
    def tool_name(cls) -> str:
        return re.sub("(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        schema = cls.model_json_schema(schema_generator=_PlainSchema)
        definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
        return object_schema(schema["properties"], schema.get("required", [])) | definitions

    @classmethod
    def described(cls, parameters: dict[str, Any], description: str = "") -> Tool:
        description = description or inspect.cleandoc(cls.__doc__ or "")
        return Tool(name=cls.tool_name(), description=description, parameters=parameters)

    @classmethod
    def parse(cls, arguments: Mapping[str, JsonValue]) -> Self:
        """In Qwen's XML every value is text, so a list or an object may come as its JSON."""
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        arguments = {k: v for k, v in arguments.items() if k in required or v not in _ABSENT}
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            faults = error.errors()
        wrong = {fault["loc"][0] for fault in faults if fault["loc"]}
        with contextlib.suppress(ValueError, RecursionError):
            return cls.model_validate(
                {
                    name: json.loads(value) if name in wrong and isinstance(value, str) else value
                    for name, value in arguments.items()
                }
            )
        told = "; ".join(": ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in faults)
        names = (name if name in required else f"{name}?" for name in cls.model_fields)
        raise BadCallError(f"{told}. Call it again as {cls.tool_name()}({', '.join(names)}).")


def object_schema(properties: dict[str, Any], required: list[str] | None = None) -> dict[str, Any]:
    """By default every property is required."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


class _PlainSchema(GenerateJsonSchema):
    """Only types and descriptions go in the prompt.

    Titles and defaults would cost tokens, and a server may expand a length limit into a huge
    grammar. The limits are still checked when a call is parsed.
    """

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def update_with_validations(self, json_schema: Any, core_schema: Any, mapping: Any) -> None:
        pass
