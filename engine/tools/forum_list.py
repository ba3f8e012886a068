"""The `forum_list` tool."""

from collections.abc import Sequence
from typing import ClassVar

from teamrace.engine import prompts
from teamrace.engine.models.protocol import Tool
from teamrace.engine.tools.tool import AgentTool, CallContext
from teamrace.tasks.definition.task import Task


class ForumList(AgentTool):
    """List the titles of the forum's posts."""

    position: ClassVar[int] = 7
    needs_teammates: ClassVar[bool] = True

    async def run(self, call: CallContext) -> str:
        listing = call.workspace.forum.listing(call.workspace.agent)
        return prompts.render("forum_list", listing=listing)

    @classmethod
    def constrained(cls, task: Task, posts: Sequence[int]) -> Tool:
        return cls.offered(task)
