"""What the engine needs of a verifier."""

from pathlib import Path
from typing import Protocol

from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.verdict import Verdict


class Verifier(Protocol):
    @property
    def scorer_hash(self) -> str: ...

    async def collect(self, folder: Folder, path: str) -> bytes:
        """A copy of the answer at `path`. Raises FileToolError or InvalidAnswerError."""
        ...

    async def lay_out(self, submission: bytes, folder: Path) -> None:
        """The reverse of `collect`: make a newly furnished folder hold the submission."""
        ...

    async def judge(self, submission: bytes) -> Verdict: ...

    async def try_scorer(self) -> Verdict:
        """With no answer. Only a failure means anything."""
        ...
