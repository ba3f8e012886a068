"""The `shell` tool."""

import asyncio
import errno
import os
import re
from typing import ClassVar

from pydantic import Field

from teamrace.engine import prompts
from teamrace.engine.record import events
from teamrace.engine.teams.jobs import MOST_RUNNING, output_of
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext, CommandFailedError
from teamrace.verifiers.sandbox.limits import Limits

MAX_COMMAND_BYTES = 100_000
FIRST_MOMENTS = 2
"""A job that ends within this many seconds answers as a command does."""
_MOST_OUTPUT = 20_000
_SENT_AWAY = re.compile(r"(?m) &(?: *$| +(?:echo|disown|sleep)\b)")
_NOTHING_OUTLIVES = "[What it started with & has ended with it. Use `background`, without the &.]"


class Shell(AgentTool):
    """Run a bash command in your folder, and get its output. `seconds` asks for more time. \
With `background`, it runs as a job while you go on."""

    position: ClassVar[int] = 1

    command: str
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    background: bool = False

    async def run(self, call: CallContext) -> str:
        if job := call.stored(events.JobStarted):
            return f"Started job {job.id}."
        if call.stored(events.ToolStarted):  # Running a command twice could do harm.
            raise BadCallError(prompts.render("interrupted"))
        if "\0" in self.command or len(self.command.encode()) > MAX_COMMAND_BYTES:
            raise BadCallError("The command is too long or holds a NUL. Put it in a file instead.")
        usual = call.workspace.task.manifest.limits
        seconds = self.seconds or (usual.longest if self.background else usual.seconds)
        limits = usual.model_copy(update={"seconds": min(seconds, usual.longest)})
        if self.background:
            return await self._start_job(call, limits)
        return await self._run_now(call, limits, usual.longest)

    async def _run_now(self, call: CallContext, limits: Limits, longest: float) -> str:
        workspace, command = call.workspace, ["bash", "-c", self.command]
        try:
            result = await workspace.sandbox.run(
                command, workspace.folder.root, limits, on_start=call.mark_started
            )
        except OSError as error:
            raise BadCallError(f"The command could not be run: {error}. Try again.") from None
        if result.ok:
            return self._success(result.output)
        advice = _about_missing_files(call, result.output)
        if result.machine_fault:
            advice = " That is no fault of yours. Try again later."
        elif result.limit == "time" and limits.seconds < longest:
            advice = f" Ask for up to {longest:g} `seconds`, or run it in the background."
        elif result.limit == "output":
            advice = " Send its output to a file."
        raise _failure(result.output, result.ending, advice)

    async def _start_job(self, call: CallContext, limits: Limits) -> str:
        # This is imported late, as viewers import the tools.
        jobs = call.workspace.jobs
        if len(jobs.running) >= MOST_RUNNING:
            numbers = ", ".join(str(job.id) for job in jobs.running)
            raise BadCallError(f"Jobs {numbers} are running, which is the most. Stop one first.")
        job = await jobs.start(self.command, call.workspace.folder, limits)
        if job.task:
            await asyncio.wait([job.task], timeout=FIRST_MOMENTS)
        if not job.ending:
            return f"Started job {job.id}. Its output goes to {job.output_file}."
        job.is_announced = True
        output = output_of(job.id, call.workspace.folder, _MOST_OUTPUT)
        if job.has_failed:
            raise _failure(output, job.ending, _about_missing_files(call, output))
        return self._success(output)

    def _success(self, output: str) -> str:
        if _SENT_AWAY.search(self.command) and "wait" not in self.command:
            return f"{_told(output)}\n{_NOTHING_OUTLIVES}"
        return _told(output)


def _told(output: str) -> str:
    return output.rstrip().lstrip("\n") or "[No output.]"


def _failure(output: str, ending: str, advice: str) -> CommandFailedError:
    output = output.rstrip()
    last_line = output[-1000:].rpartition("\n")[2]
    told = f"{output}\n[The command {ending}.{advice}]".lstrip("\n")
    return CommandFailedError(told, f"{last_line} (it {ending})".lstrip())


def _about_missing_files(call: CallContext, output: str) -> str:
    """A small model runs a program that it has yet to write."""
    if os.strerror(errno.ENOENT) not in output[-300:]:
        return ""
    return f" {call.workspace.describe_folder()} A file exists only once you have written it."
