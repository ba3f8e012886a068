"""Carry out one agent's tool calls. Whatever goes wrong comes back to it as feedback."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from teamrace.engine import prompts
from teamrace.engine.models.protocol import Tool, ToolCall
from teamrace.engine.record import events
from teamrace.engine.teams.member import Workspace
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext, CommandFailedError
from teamrace.engine.tools.tool_list import all_tools, constrained_tools
from teamrace.verifiers.common.errors import suggest
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.sandbox.files import FileToolError, NoSuchPathError
from teamrace.verifiers.sandbox.runner import STATE_FOLDER
from teamrace.verifiers.verdict import InvalidAnswerError


@dataclass(frozen=True)
class CallResult:
    ok: bool
    """Whether the call could be carried out."""
    text: str
    """What the agent is told."""
    command_fault: str = ""
    """Why its command failed, if it did, in a line."""


@dataclass
class Toolbox:
    workspace: Workspace
    names: Collection[str]
    """The tools that the team's brief offers."""

    async def call(self, call: ToolCall, begun: Sequence[events.AnyEvent]) -> CallResult:
        """`begun` is what an attempt that was cut short has stored. None of it is done twice."""
        try:
            context = CallContext(self.workspace, call.id, begun)
            return CallResult(True, await self._parse(call).run(context))
        except CommandFailedError as error:
            return CallResult(True, str(error), error.fault)
        except NoSuchPathError as error:
            advice = prompts.render(
                "no_such_path",
                tools=self.names,
                answer_is_json=self.workspace.task.manifest.answer == "json",
            )
            return CallResult(False, f"{error} {self.workspace.describe_folder()} {advice}".strip())
        except (BadCallError, FileToolError, InvalidAnswerError) as error:
            return CallResult(False, str(error))

    def fit(self, text: str, max_bytes: int, label: str) -> str:
        """A long result loses its middle, and the whole of it goes in a file."""
        data = text.encode()
        if len(data) <= max_bytes:
            return text
        file, where = f"{STATE_FOLDER}/output-{label}.txt", ""
        with contextlib.suppress(FileToolError):
            self.workspace.folder.write(file, data)
            where = f". The whole text is in {file}"
        half = max(20, (max_bytes - len(where) - 40) // 2)
        head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
        return f"{head}\n[… {len(text) - len(head + tail):,} characters cut{where} …]\n{tail}"

    def constrained_calls(self) -> list[Tool]:
        """The calls that a small model could make now. `submit` is the first."""
        workspace = self.workspace
        posts = workspace.forum.readable(workspace.agent)
        offered = constrained_tools(workspace.task, forum=True, posts=posts)
        return [tool for tool in offered if tool.name in self.names]

    async def unread_hint(self) -> events.Post | None:
        """A hint is brought to the agent if it is for that one alone, or it has no forum tools."""
        forum, agent = self.workspace.forum, self.workspace.agent
        unread = forum.oldest_unread(agent, is_addressed="forum_read" in self.names)
        return await forum.find(agent, unread) if unread else None

    async def restore_best(self) -> str | None:
        """Put the agent's best answer back in its folder, and return its path there."""
        workspace = self.workspace
        if best := await workspace.submissions.best_answer(workspace.agent):
            file = f"{STATE_FOLDER}/best{workspace.task.manifest.suffix}"
            with contextlib.suppress(FileToolError):
                workspace.folder.write(file, best)
                return file
        return None

    def _parse(self, call: ToolCall) -> AgentTool:
        if call.error:
            raise BadCallError(f"That tool call was not run: {call.error}. Write it again.")
        if call.name not in self.names:
            name = shorten(call.name, 60)
            raise BadCallError(f'There is no tool "{name}". {suggest(name, self.names)}')
        return all_tools()[call.name].parse(call.arguments)
