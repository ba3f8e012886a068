"""What all teams are given: the task, the model and the sandbox. None of it holds their work."""

import time
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.config.value_types import Prices
from teamrace.engine.models.protocol import Model
from teamrace.engine.record.events import HeadStart
from teamrace.engine.scoring.judge import Judge
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.scratch import remove_soon
from teamrace.verifiers.sandbox.runner import Sandbox


@dataclass(frozen=True)
class TeamResources:
    ready: ReadyTask
    model: Model
    sandbox: Sandbox
    judge: Judge
    prices: Prices
    seed: int
    head_start: tuple[HeadStart, bytes] | None = None

    async def furnish(self, path: Path, answer: bytes | None) -> None:
        """Make an agent's new folder, which appears whole or not at all."""
        draft = path.with_suffix(".new")
        if draft.exists():  # A killed engine left it.
            remove_soon(draft.rename(draft.with_suffix(f".{time.time_ns()}")))
        draft.mkdir(parents=True)
        await self.ready.fill(draft, self.sandbox)
        if answer is None and self.head_start:
            answer = self.head_start[1]
        if answer is not None:
            await self.judge.verifier.lay_out(answer, draft)
        draft.rename(path)
