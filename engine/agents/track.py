"""What every team races on. None of it holds any team's work."""

import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.agents.judge import Judge
from teamrace.engine.agents.tool_specs import constrained_tools, free_tools
from teamrace.engine.config import RunConfig
from teamrace.engine.models.protocol import Brief, Model
from teamrace.engine.record.events import HeadStart, TaskFacts
from teamrace.engine.settings import Prices
from teamrace.engine.teams import TeamSpec
from teamrace.tasks.ready import ReadyTask
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.quiet import Quiet
from teamrace.verifiers.sandbox.runner import Sandbox

_LONGEST_QUOTED_ANSWER = 2000


@dataclass(frozen=True)
class Track:
    ready: ReadyTask
    model: Model
    sandbox: Sandbox
    judge: Judge
    prices: Prices
    seed: int
    head_start: tuple[HeadStart, bytes] | None = None

    def brief(self, spec: TeamSpec) -> Brief:
        task, constrained = self.ready.task, self.model.info.constrained
        tools = free_tools(task, forum=spec.size > 1)
        if constrained:
            allowed = constrained_tools(task, forum=spec.size > 1, posts=[1])
            tools = allowed[:1] + [tool for tool in tools if tool.name.startswith("forum_")]
        head_start, answer = self.head_start or (None, b"")
        is_quotable = task.manifest.answer == "json" and len(answer) <= _LONGEST_QUOTED_ANSWER
        system = prompts.render(
            "system",
            task=task,
            limits=task.manifest.limits,
            packages=self.ready.packages,
            protected=self.ready.protected_names,
            baseline=self.judge.baseline,
            head_start=head_start,
            head_start_text=answer.decode(errors="replace") if is_quotable else "",
            confined=self.sandbox.confined,
            has_shell=not constrained,
            teammates=spec.size - 1,
            spec=spec,
            instructions=spec.instructions.strip(),
        )
        return Brief(system=system, tools=tools)

    async def workspace(self, path: Path) -> Folder:
        """An agent's folder. A new one appears whole or not at all."""
        if not path.is_dir():
            draft = path.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            await asyncio.to_thread(self.ready.furnish, draft)
            if self.head_start:
                await self.judge.verifier.lay_out(self.head_start[1], draft)
            draft.rename(path)
        return Folder(path)


def lay_tracks(
    config: RunConfig,
    facts: TaskFacts,
    ready: ReadyTask,
    models: dict[str, Model],
    hidden: Path,
    quiet: Quiet,
    head_start: bytes,
) -> dict[str, Track]:
    """One for each model. `hidden` is the folder that holds every team's files."""
    for model in models.values():
        if model.info.device != "GPU" or ready.task.manifest.gpu:  # It shares their device.
            quiet.holds.add(model.hold)
    # The verifier has a sandbox of its own, so that it never waits for agents' commands.
    for_agents, for_verifier = (ready.sandbox([hidden], quiet) for _ in range(2))
    verifier = ready.verifier(for_verifier, timed=facts.baseline.timed)
    judge = Judge(ready.task, verifier, facts.baseline)
    start = (facts.head_start, head_start) if facts.head_start else None
    return {
        key: Track(ready, model, for_agents, judge, config.prices, config.seed, start)
        for key, model in models.items()
    }
