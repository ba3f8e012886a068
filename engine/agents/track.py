"""What every team races on. None of it holds any team's work."""

import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.agents.judge import Judge
from teamrace.engine.agents.tool_specs import constrained_tools, free_tools
from teamrace.engine.models.protocol import Brief, Model
from teamrace.engine.record.events import HeadStart
from teamrace.engine.settings import Prices
from teamrace.engine.teams import TeamSpec
from teamrace.tasks.ready import ReadyTask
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

    async def furnish(self, path: Path, answer: bytes | None) -> None:
        """An agent's new folder, which appears whole or not at all."""
        draft = path.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        await asyncio.to_thread(self.ready.furnish, draft)
        if answer is None and self.head_start:
            answer = self.head_start[1]
        if answer is not None:
            await self.judge.verifier.lay_out(answer, draft)
        draft.rename(path)
