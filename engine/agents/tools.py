"""Carry out one agent's tool calls. Whatever goes wrong comes back to it as feedback."""

import contextlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from teamrace.engine import prompts
from teamrace.engine.agents import tool_specs as specs
from teamrace.engine.agents.edits import apply_edit
from teamrace.engine.agents.forum import Forum
from teamrace.engine.agents.ledger import Ledger
from teamrace.engine.agents.submissions import Submissions
from teamrace.engine.models.protocol import Speaker, Tool, ToolCall
from teamrace.engine.record import events
from teamrace.verifiers.errors import suggest
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import CLUTTER, Sandbox
from teamrace.verifiers.text import shorten
from teamrace.verifiers.verdict import InvalidAnswerError

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_COMMAND_BYTES = 100_000

_DRAFT = f"{CLUTTER}/edit"


class _BadCallError(Exception):
    pass


@dataclass
class Toolbox:
    speaker: Speaker
    names: Collection[str]
    folder: Folder
    sandbox: Sandbox
    forum: Forum
    submissions: Submissions
    ledger: Ledger

    async def call(self, call: ToolCall, begun: Sequence[events.AnyEvent]) -> tuple[bool, str]:
        """Whether the call could be carried out, and what the agent is told.

        `begun` is what an attempt that was cut short has stored. Nothing in it is done twice.
        """
        started = events.ToolStarted(team=self.speaker.team, agent=self._agent, call_id=call.id)
        try:
            return True, await self._run(self._arguments(call), started, begun)
        except (_BadCallError, FileToolError, InvalidAnswerError) as error:
            return False, str(error)

    def fit(self, text: str, max_bytes: int, label: str) -> str:
        """A long result loses its middle, and the whole of it goes in a file."""
        data = text.encode()
        if len(data) <= max_bytes:
            return text
        file, where = f"{CLUTTER}/output-{label}.txt", ""
        with contextlib.suppress(FileToolError):
            self.folder.write(file, data)
            where = f". The whole text is in {file}"
        half = max(20, (max_bytes - len(where) - 40) // 2)
        head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
        return f"{head}\n[… {len(text) - len(head + tail):,} characters cut{where} …]\n{tail}"

    def constrained_calls(self) -> list[Tool]:
        """`submit`, then the forum calls that could be made now."""
        task, has_forum = self.submissions.judge.task, "forum_post" in self.names
        return specs.constrained_tools(
            task, forum=has_forum, posts=self.forum.readable(self._agent)
        )

    async def unread_hint(self) -> events.Post | None:
        """Only for an agent that has no forum tools to find it with."""
        if "forum_read" in self.names:
            return None
        unread = [post.id for post, is_unread in self.forum.listing(self._agent) if is_unread]
        return await self.forum.find(self._agent, unread[-1]) if unread else None

    async def restore_best(self) -> str | None:
        """Put the agent's best answer back in its folder, and return its path there."""
        if best := await self.submissions.best_answer(self._agent):
            file = f"{CLUTTER}/best{self.submissions.judge.task.manifest.suffix}"
            with contextlib.suppress(FileToolError):
                self.folder.write(file, best)
                return file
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

    async def _run(
        self, call: specs.Arguments, started: events.ToolStarted, begun: Sequence[events.AnyEvent]
    ) -> str:
        stored = {event.type for event in begun}
        match call:
            case specs.Shell() if started.type in stored:
                raise _BadCallError(prompts.render("interrupted"))
            case specs.Shell():
                return await self._shell(call.command, started)
            case specs.ReadFile():
                return self._read(call)
            case specs.WriteFile():
                self.folder.write(call.path, call.content.encode())
                return f"Wrote {call.path}."
            case specs.EditFile():
                if started.type not in stored:
                    self._draft_edit(call)
                    await self.ledger.emit(started)
                self.folder.write(call.path, self.folder.read(_DRAFT, 2 * MAX_FILE_BYTES))
                return f"Edited {call.path}."
            case specs.Submit():
                verdict = await self.submissions.take_up(begun)
                verdict = verdict or await self.submissions.submit(
                    self._agent, await self._answer(call)
                )
                return prompts.render("verdict", verdict=verdict, best=self._best)
        return await self._use_forum(call, begun)

    async def _use_forum(self, call: specs.Arguments, begun: Sequence[events.AnyEvent]) -> str:
        match call:
            case specs.ForumPost():
                post = next((event for event in begun if isinstance(event, events.Post)), None)
                post = post or await self.forum.post(self._agent, call.title, call.body, self._best)
                return f"Posted as number {post.id}."
            case specs.ForumRead():
                if not (found := await self.forum.find(self._agent, call.id)):
                    raise _BadCallError(
                        f"There is no post {call.id}. forum_list shows what there is."
                    )
                if not any(isinstance(event, events.PostRead) for event in begun):
                    await self.ledger.emit(self.forum.mark_read(self._agent, found))
                return prompts.render("forum_post", post=found)
        return prompts.render("forum_list", listing=self.forum.listing(self._agent))

    @property
    def _agent(self) -> int:
        return self.speaker.agent

    @property
    def _best(self) -> float | None:
        return self.submissions.best_score(self._agent)

    async def _shell(self, command: str, started: events.ToolStarted) -> str:
        if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
            raise _BadCallError("The command is too long or holds a NUL. Put it in a file instead.")
        limits = self.submissions.judge.task.manifest.limits
        try:
            result = await self.sandbox.run(
                ["bash", "-c", command],
                self.folder.root,
                limits,
                on_start=lambda: self.ledger.emit(started),
            )
        except OSError as error:
            raise _BadCallError(f"The command could not be run: {error}") from None
        ending = "" if result.ok else f"\n[The command {result.ending}.]"
        return (result.output.rstrip() + ending).lstrip("\n") or "[No output.]"

    def _read(self, call: specs.ReadFile) -> str:
        text = self.folder.read(call.path, 2 * MAX_FILE_BYTES).decode(errors="replace")
        if call.first_line == 1 and call.lines is None:
            return text or "The file is empty."
        lines = text.splitlines(keepends=True)
        part = "".join(lines[call.first_line - 1 :][: call.lines])
        return part or f"The file has only {len(lines)} lines."

    def _draft_edit(self, call: specs.EditFile) -> None:
        """Copying a draft into place can safely be done twice. Applying an edit cannot."""
        try:
            text = self.folder.read(call.path, MAX_FILE_BYTES).decode()
        except UnicodeDecodeError:
            raise _BadCallError(f"{call.path} is not UTF-8 text.") from None
        self.folder.write(_DRAFT, apply_edit(text, call.old, call.new).encode())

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
