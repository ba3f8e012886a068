"""The `forum_read` tool."""

from collections.abc import Sequence
from typing import ClassVar

from teamrace.engine import prompts
from teamrace.engine.models.protocol import Tool
from teamrace.engine.record import events
from teamrace.engine.teams.post_files import deliver_files
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext, object_schema
from teamrace.tasks.definition.task import Task


class ForumRead(AgentTool):
    """Read one post. Its files are copied to your folder, and replace none of yours."""

    position: ClassVar[int] = 8
    needs_teammates: ClassVar[bool] = True

    id: int

    async def run(self, call: CallContext) -> str:
        workspace = call.workspace
        if not (post := await workspace.forum.find(workspace.agent, self.id)):
            raise BadCallError(f"There is no post {self.id}. List the forum to see what there is.")
        paths, answer = await deliver_files(workspace, post)
        if not call.stored(events.PostRead):
            await workspace.store.emit(workspace.forum.mark_read(workspace.agent, post))
        kind = workspace.task.manifest.answer
        return prompts.render("forum_post", post=post, paths=paths, path=answer, kind=kind)

    @classmethod
    def constrained(cls, task: Task, posts: Sequence[int]) -> Tool | None:
        """A small model chooses among the newest posts, if there are any."""
        newest = object_schema({"id": {"enum": list(posts[-20:])}})
        return cls.described(newest, "Read one post.") if posts else None
