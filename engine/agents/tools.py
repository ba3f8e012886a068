"""Carry out one agent's tool calls. Whatever goes wrong comes back to it as feedback."""

import contextlib
import json
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import ValidationError

from teamrace.engine import prompts
from teamrace.engine.agents import tool_specs as specs
from teamrace.engine.agents.edits import apply_edit
from teamrace.engine.agents.forum import Forum
from teamrace.engine.agents.submissions import Submissions
from teamrace.engine.models.protocol import ToolCall
from teamrace.verifiers.errors import suggest
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import CLUTTER, Sandbox
from teamrace.verifiers.text import cut_middle, shorten
from teamrace.verifiers.verdict import InvalidAnswerError

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_COMMAND_BYTES = 100_000


class _BadCallError(Exception):
    pass


@dataclass
class Toolbox:
    agent: int
    names: Collection[str]
    folder: Folder
    sandbox: Sandbox
    limits: Limits
    forum: Forum
    submissions: Submissions
    max_result: int
    """In characters."""
    _results_cut: int = 0

    async def call(self, call: ToolCall) -> tuple[bool, str]:
        """Whether the call could be carried out, and what the agent is told."""
        try:
            return True, self._fitted(await self._run(self._arguments(call)))
        except (_BadCallError, FileToolError, InvalidAnswerError) as error:
            return False, cut_middle(str(error), self.max_result)

    def restore_best(self) -> str | None:
        """Put the agent's best answer back in its folder, and return its path there."""
        if best := self.submissions.best_answer(self.agent):
            suffix, answer = best
            with contextlib.suppress(FileToolError):
                self.folder.write(f"{CLUTTER}/best{suffix}", answer)
                return f"{CLUTTER}/best{suffix}"
        return None

    def _arguments(self, call: ToolCall) -> specs.Arguments:
        if call.error:
            raise _BadCallError(f"That tool call was not run: {call.error}. Write it again.")
        if call.name not in self.names:
            name = shorten(call.name, 60)
            raise _BadCallError(f'There is no tool "{name}". {suggest(name, self.names)}')
        kind = (specs.WORK | specs.FORUM)[call.name]
        try:
            return kind.model_validate(call.arguments)
        except ValidationError as error:
            faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            usage = f"{call.name}({', '.join(kind.model_fields)})"
            raise _BadCallError(f"Wrong arguments for {usage}. {faults}.") from None

    async def _run(self, call: specs.Arguments) -> str:
        match call:
            case specs.Shell():
                return await self._shell(call.command)
            case specs.ReadFile():
                text = self.folder.read(call.path, MAX_FILE_BYTES).decode(errors="replace")
                return text or "The file is empty."
            case specs.WriteFile():
                self.folder.write(call.path, call.content.encode())
                return f"Wrote {call.path}."
            case specs.EditFile():
                return self._edit(call)
            case specs.Submit():
                verdict = await self.submissions.submit(self.agent, await self._answer(call))
                return prompts.render("verdict", verdict=verdict, best=self._best)
            case specs.ForumPost():
                post = await self.forum.post(self.agent, call.title, call.body, self._best)
                return f"Posted as number {post.id}."
            case specs.ForumRead():
                if found := await self.forum.read(self.agent, call.id):
                    return prompts.render("forum_post", post=found)
                raise _BadCallError(f"There is no post {call.id}. forum_list shows what there is.")
        return prompts.render("forum_list", listing=self.forum.listing(self.agent))

    @property
    def _best(self) -> float | None:
        return self.submissions.best_score(self.agent)

    async def _shell(self, command: str) -> str:
        if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
            raise _BadCallError("The command is too long or holds a NUL. Put it in a file instead.")
        try:
            result = await self.sandbox.run(["bash", "-c", command], self.folder.root, self.limits)
        except OSError as error:
            raise _BadCallError(f"The command could not be run: {error}") from None
        ending = "" if result.ok else f"\n[The command {result.ending}.]"
        return (result.output.rstrip() + ending).lstrip("\n") or "[No output.]"

    def _edit(self, call: specs.EditFile) -> str:
        try:
            text = self.folder.read(call.path, MAX_FILE_BYTES).decode()
        except UnicodeDecodeError:
            raise _BadCallError(f"{call.path} is not UTF-8 text.") from None
        self.folder.write(call.path, apply_edit(text, call.old, call.new).encode())
        return f"Edited {call.path}."

    async def _answer(self, call: specs.Submit) -> bytes:
        judge, has_answer = self.submissions.judge, call.answer not in (None, "")
        if not judge.task.manifest.file_name:
            if has_answer:
                raise _BadCallError('The answer is your folder. Call submit with the path ".".')
            return await judge.verifier.collect(self.folder, call.path or ".")
        if bool(call.path) == has_answer:
            raise _BadCallError("Give submit either a path or an answer: exactly one of them.")
        if call.path:
            return await judge.verifier.collect(self.folder, call.path)
        return (call.answer if isinstance(call.answer, str) else json.dumps(call.answer)).encode()

    def _fitted(self, text: str) -> str:
        if len(text) <= self.max_result:
            return text
        self._results_cut += 1
        file = f"{CLUTTER}/output-{self._results_cut % 20}.txt"  # Reused, so none pile up.
        cut = cut_middle(text, self.max_result)
        with contextlib.suppress(FileToolError):
            self.folder.write(file, text.encode())
            cut += f"\n[The whole text is in {file}. Use shell to look at parts of it.]"
        return cut
