"""What all kinds of draft share. A kind adds its brief, its first files and its check."""

import asyncio
import contextlib
import os
from abc import abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers import archive
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.runner import Sandbox
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling
from teamrace.verifiers.verifier import Cases, Measure, Verifier

PASSED = 1.0
"""Every draft that passes has this score, since one is enough."""


@dataclass(frozen=True)
class ReadyDraft(ReadyTask):
    """Its task's text is the agent's brief."""

    STARTING_POINT = "draft"
    GRACE_SECONDS = 0

    @abstractmethod
    async def examine(self, folder: Path) -> Verdict:
        """Check a scratch copy of a draft, which holds only plain files.

        An invalid verdict's feedback goes to the agent. A valid one has the score PASSED, and its
        feedback is the summary that the user reads.
        """

    def before_collecting(self, folder: Folder) -> None:
        """Look at the folder that the agent submits. It may raise InvalidAnswerError."""

    def _verifier(self, sandbox: Sandbox, baseline: Baseline, *, timed: bool) -> Verifier:
        return DraftVerifier(self)


@dataclass(frozen=True)
class DraftVerifier:
    ready: ReadyDraft

    @property
    def scorer_hash(self) -> str:
        return "draft"

    async def collect(self, folder: Folder, path: str) -> bytes:
        """Hidden files are left out, since an editor or a shell may run what they hold."""
        root = folder.subfolder(path)
        max_bytes = self.ready.task.manifest.max_answer_bytes

        def pack() -> bytes:
            self.ready.before_collecting(Folder(root))
            return archive.pack(root, max_bytes, folder, with_hidden=False)

        try:
            return await asyncio.to_thread(pack)
        except FileNotFoundError:
            raise InvalidAnswerError("A file vanished as it was read. Submit again.") from None

    async def lay_out(self, submission: bytes, folder: Path) -> None:
        max_bytes = self.ready.task.manifest.max_answer_bytes
        await asyncio.to_thread(archive.unpack, submission, folder, max_bytes)

    async def judge(self, submission: bytes, cases: Cases | None = None) -> Verdict:
        with scratch() as parent:
            folder = parent / "draft"
            folder.mkdir()
            try:
                await self.lay_out(submission, folder)
            except InvalidAnswerError as fault:
                return ruling("invalid", str(fault))
            verdict = await self.ready.examine(folder)
        feedback = verdict.feedback.replace(f"{folder}{os.sep}", "")
        return verdict.model_copy(update={"feedback": feedback.replace(str(folder), "The folder")})

    @contextlib.asynccontextmanager
    async def prepared(self, submission: bytes) -> AsyncIterator[Measure]:
        async def measure(*, afresh: bool = True) -> Verdict:
            return await self.judge(submission)

        yield measure

    async def try_scorer(self) -> Verdict:
        return ruling("invalid", "There is no draft yet.")
