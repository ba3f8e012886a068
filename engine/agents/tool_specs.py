"""The tools as a model sees them. Each class's docstring is its description."""

import inspect
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from teamrace.engine.agents.forum import MAX_BODY, MAX_TITLE
from teamrace.engine.models.protocol import Tool
from teamrace.tasks.task import Task


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Shell(Arguments):
    """Run a bash command in your folder, and get its output."""

    command: str


class ReadFile(Arguments):
    """Read a text file in your folder, or some of its lines."""

    path: str
    first_line: int = Field(default=1, ge=1)
    lines: int | None = Field(default=None, ge=1)


class WriteFile(Arguments):
    """Create or replace a file in your folder."""

    path: str
    content: str


class EditFile(Arguments):
    """Replace the text `old`, which must occur exactly once in the file, with `new`."""

    path: str
    old: str = Field(min_length=1)
    new: str


class Submit(Arguments):
    """Have the verifier score an answer. Give either its file's `path` or the `answer` itself."""

    path: str | None = None
    answer: JsonValue = None


class ForumPost(Arguments):
    """Post to your team's forum."""

    title: str = Field(min_length=1, max_length=MAX_TITLE)
    body: str = Field(max_length=MAX_BODY)


class ForumList(Arguments):
    """List the titles of the forum's posts."""


class ForumRead(Arguments):
    """Read one post."""

    id: int


WORK: dict[str, type[Arguments]] = {
    "shell": Shell,
    "read_file": ReadFile,
    "write_file": WriteFile,
    "edit_file": EditFile,
    "submit": Submit,
}
FORUM: dict[str, type[Arguments]] = {
    "forum_post": ForumPost,
    "forum_list": ForumList,
    "forum_read": ForumRead,
}

_PLAIN_SUBMIT = {"description": "Have the verifier score an answer."}
# Small models ramble, so their posts are kept short.
_SHORT_POST = {
    "title": {"type": "string", "minLength": 1, "maxLength": 60},
    "body": {"type": "string", "minLength": 1, "maxLength": 200},
}


def free_tools(task: Task, *, forum: bool) -> list[Tool]:
    submit = {"path": {"type": "string"}}
    if task.manifest.answer == "json":
        submit["answer"] = {"type": "object"}
        submitting = _tool("submit", submit, required=[])
    else:
        submitting = _tool("submit", submit).model_copy(update=_PLAIN_SUBMIT)
    return [
        submitting if name == "submit" else _tool(name)
        for name in (WORK | FORUM if forum else WORK)
    ]


def constrained_tools(task: Task, *, forum: bool, posts: Sequence[int] = ()) -> list[Tool]:
    """The calls that a grammar may allow: an inline submit, and with `forum`, those tools."""
    manifest = task.manifest
    if manifest.answer == "json":
        arguments = {"answer": task.schema or {"type": "object"}}
    elif manifest.file_name and not task.example("starter"):
        arguments = {"answer": {"type": "string", "maxLength": 500}}
    else:  # It has no tool to change what it starts with.
        arguments = {"path": {"const": manifest.file_name or "."}}
    tools = [_tool("submit", arguments).model_copy(update=_PLAIN_SUBMIT)]
    if forum:
        tools += [_tool("forum_post", _SHORT_POST), _tool("forum_list")]
    if forum and posts:
        newest = list(posts[-20:])
        tools.append(_tool("forum_read", {"id": {"enum": newest}}))
    return tools


def _tool(
    name: str, properties: dict[str, Any] | None = None, required: list[str] | None = None
) -> Tool:
    kind = (WORK | FORUM)[name]
    if properties is None:
        properties = {
            key: {"type": "string" if field.annotation is str else "integer"}
            for key, field in kind.model_fields.items()
        }
        required = [key for key, field in kind.model_fields.items() if field.is_required()]
    required = list(properties) if required is None else required
    return Tool(
        name=name,
        description=inspect.cleandoc(kind.__doc__ or ""),
        parameters={"type": "object", "properties": properties, "required": required},
    )
