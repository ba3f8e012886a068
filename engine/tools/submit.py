"""The `submit` tool."""

import contextlib
import json
from collections.abc import Sequence
from typing import ClassVar

from pydantic import JsonValue

from teamrace.engine import prompts
from teamrace.engine.models.protocol import Tool
from teamrace.engine.record.events import Submission
from teamrace.engine.task_groups import finish_anyway
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext, object_schema
from teamrace.tasks.definition.task import Task
from teamrace.verifiers.sandbox.files import NoSuchPathError

_STORING_SECONDS = 2
_ONE_ARGUMENT = (
    "Give exactly one argument: submit(path) scores a file that you have written, "
    "and submit(answer) scores the answer itself."
)
_WITH_ONE_ARGUMENT = "Have the verifier score an answer."


class Submit(AgentTool):
    """Have the verifier score an answer. Give either its file's `path` or the `answer` itself."""

    position: ClassVar[int] = 5

    path: str | None = None
    answer: JsonValue = None

    async def run(self, call: CallContext) -> str:
        workspace = call.workspace
        verdict = await workspace.submissions.finish_begun(call.begun)
        if not verdict:
            # If the time runs out meanwhile, the answer is still stored, and so is judged.
            submission, answer = await finish_anyway(self._store(call), _STORING_SECONDS)
            verdict = await workspace.submissions.conclude(submission, answer, None)
        if workspace.task.IS_DRAFT and verdict.valid:
            return verdict.feedback  # It is the summary. A draft's score means nothing.
        return prompts.render("verdict", verdict=verdict, best=workspace.best_score)

    async def _store(self, call: CallContext) -> tuple[Submission, bytes]:
        workspace, answer = call.workspace, await self._collect(call)
        return await workspace.submissions.store(workspace.agent, answer, workspace.folder), answer

    async def _collect(self, call: CallContext) -> bytes:
        workspace, has_answer = call.workspace, self.answer not in (None, "")
        verifier = workspace.submissions.judge.verifier
        if not workspace.task.manifest.file_name:
            if has_answer:
                raise BadCallError('The answer is your folder. Call submit with the path ".".')
            return await verifier.collect(workspace.folder, self.path or ".")
        if self.path and has_answer:
            # A model often names a file that it never wrote. Then only the answer can be meant.
            with contextlib.suppress(NoSuchPathError):
                await verifier.collect(workspace.folder, self.path)
                raise BadCallError(_ONE_ARGUMENT)
        elif self.path:
            return await verifier.collect(workspace.folder, self.path)
        elif not has_answer:
            raise BadCallError(_ONE_ARGUMENT)
        return (self.answer if isinstance(self.answer, str) else json.dumps(self.answer)).encode()

    @classmethod
    def offered(cls, task: Task) -> Tool:
        """Only a JSON answer is offered inline."""
        path = {"path": cls.parameters()["properties"]["path"]}
        if task.manifest.answer == "json":
            return cls.described(object_schema(path | {"answer": {"type": "object"}}, required=[]))
        return cls.described(object_schema(path), _WITH_ONE_ARGUMENT)

    @classmethod
    def constrained(cls, task: Task, posts: Sequence[int]) -> Tool:
        manifest = task.manifest
        if manifest.answer == "json":
            arguments = {"answer": task.schema or {"type": "object"}}
        elif manifest.file_name and not task.example("starter"):
            arguments = {"answer": {"type": "string", "maxLength": 500}}
        else:  # A small model has no tool to change the starter, so it can only submit that.
            arguments = {"path": {"const": manifest.file_name or "."}}
        return cls.described(object_schema(arguments), _WITH_ONE_ARGUMENT)
