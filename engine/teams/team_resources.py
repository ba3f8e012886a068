"""What all teams are given: the task, the model and the sandbox. None of it holds their work."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.config.value_types import Prices
from teamrace.engine.models.protocol import Model
from teamrace.engine.record.kept_files import Contents
from teamrace.engine.scoring.judge import Judge
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.scratch import remove_soon
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.scorer_files import INPUT


@dataclass(frozen=True)
class TeamResources:
    ready: ReadyTask
    model: Model
    sandbox: Sandbox
    judge: Judge
    prices: Prices
    seed: int

    async def furnish(self, path: Path, answer: bytes | None, files: Contents) -> None:
        """Make an agent's new folder, which appears whole or not at all."""
        draft = path.with_suffix(".new")
        if draft.exists():  # A killed engine left it.
            remove_soon(draft.rename(draft.with_suffix(f".{time.time_ns()}")))
        draft.mkdir(parents=True)
        await self.ready.fill(draft, self.sandbox)
        await asyncio.to_thread(self._add, files, Folder(draft))
        if answer is not None:
            await self.judge.verifier.lay_out(answer, draft)
        draft.rename(path)

    def _add(self, files: Contents, folder: Folder) -> None:
        """The task's input stays as the task gives it, since it may have been put right since."""
        for file, data in files:
            if not (self.ready.folder / INPUT / file.name).exists():
                with contextlib.suppress(FileToolError):  # The task has a folder of that name.
                    folder.write(file.name, data, executable=file.executable)
