"""The `forum_post` tool."""

import re
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from teamrace.engine.models.protocol import Tool
from teamrace.engine.record import events
from teamrace.engine.teams.forum import MAX_BODY, MAX_TITLE
from teamrace.engine.teams.post_files import store_files
from teamrace.engine.tools.own_submissions import own_attempt
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext, object_schema
from teamrace.tasks.definition.task import Task


def _listed(value: object) -> object:
    """Text that is no JSON list is a list of names. JSON is left for `parse` to read."""
    if isinstance(value, str) and not value.lstrip().startswith('["'):
        return [*filter(None, (name.strip(" '\"") for name in re.split(r"[][,\n]", value)))]
    return value


def _named(value: object) -> object:
    return {"true": "best", "false": None}.get(str(value).lower(), value)


class ForumPost(AgentTool):
    """Post to your team's forum. Attach `files` rather than retype them, and a `submission` of \
yours: "best", or its number."""

    position: ClassVar[int] = 6
    needs_teammates: ClassVar[bool] = True

    title: str = Field(min_length=1, max_length=MAX_TITLE)
    body: str = Field(max_length=MAX_BODY)
    files: Annotated[list[str], BeforeValidator(_listed)] = []
    submission: Annotated[str | None, BeforeValidator(_named)] = None

    async def run(self, call: CallContext) -> str:
        post = call.stored(events.Post) or await self._post(call)
        return f"Posted as number {post.id}."

    async def _post(self, call: CallContext) -> events.Post:
        workspace, carried = call.workspace, None
        if self.submission:
            attempt = await own_attempt(workspace, self.submission)
            if attempt.score is None:
                raise BadCallError(f"Submission {attempt.id} has no score. Attach a valid one.")
            carried = events.PostedSubmission(id=attempt.id, file=attempt.file, score=attempt.score)
        files = await store_files(workspace, self.files)
        return await workspace.forum.post(
            workspace.agent, self.title, self.body, workspace.best_score, files, carried
        )

    @classmethod
    def constrained(cls, task: Task, posts: Sequence[int]) -> Tool:
        """Small models ramble, so their posts are kept short."""
        text = {"type": "string", "minLength": 1}
        short = {"title": text | {"maxLength": 60}, "body": text | {"maxLength": 200}}
        return cls.described(object_schema(short), "Post to your team's forum.")
