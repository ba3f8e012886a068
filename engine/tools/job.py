"""The `job` tool."""

import asyncio
import time
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from teamrace.engine.teams.jobs import LOST, output_of
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext
from teamrace.verifiers.common.toml_file import ANY_CASE

TAIL_BYTES = 2000
LAST_SHARE = 0.1
"""A wait ends when this share of the run's time is left, so that the agent can still submit."""
_LOOK_SECONDS = 2


class Job(AgentTool):
    """Look at a background job's latest output, wait until it ends (or for `seconds`), or stop \
it. Waiting costs no tokens."""

    position: ClassVar[int] = 9

    id: int
    action: Annotated[Literal["look", "wait", "stop"], ANY_CASE] = "look"
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    async def run(self, call: CallContext) -> str:
        workspace = call.workspace
        if job := workspace.jobs.all.get(self.id):
            if self.action == "stop":
                await workspace.jobs.stop(job)
            elif self.action == "wait" and job.task:
                await self._wait(call, job.task)
            job.is_announced, state = bool(job.ending), job.ending or "is still running"
        else:
            known = {j.id: j for j in (await workspace.store.agent_record(workspace.agent)).jobs}
            if self.id not in known:
                running = ", ".join(str(each.id) for each in workspace.jobs.running)
                advice = f"Running: {running}" if running else "shell with background starts one"
                raise BadCallError(f"There is no job {self.id}. {advice}.")
            state = known[self.id].ending or LOST
        output = output_of(self.id, workspace.folder, TAIL_BYTES)
        return f"{output}\n[Job {self.id} {state}.]".lstrip()

    async def _wait(self, call: CallContext, job: asyncio.Task[None]) -> None:
        """While the run is paused, a wait is no longer than a command."""
        workspace, began = call.workspace, time.monotonic()
        raced, budget = await workspace.store.time()
        until = raced + self.seconds if self.seconds else float("inf")
        if budget:
            until = min(until, max((1 - LAST_SHARE) * budget, (raced + budget) / 2))
        while not job.done() and raced < until:
            await asyncio.wait([job], timeout=min(_LOOK_SECONDS, until - raced))
            longest = min(workspace.task.manifest.limits.seconds, self.seconds or float("inf"))
            if workspace.gate.control.paused and time.monotonic() - began > longest:
                return
            raced, _ = await workspace.store.time()
