"""The verifier of a task folder: the answer is run if need be, and another process scores it."""

import asyncio
import contextlib
import json
import re
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teamrace.verifiers import archive
from teamrace.verifiers.answer_form import form_in_words, keys_read_by
from teamrace.verifiers.common.scratch import async_scratch
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.json_answer import read_answer
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.runner import STATE_FOLDER
from teamrace.verifiers.scorer_files import INPUT as INPUT
from teamrace.verifiers.scorer_files import hash_in_format_2, hash_in_format_3, hash_of_scorer
from teamrace.verifiers.scorers import CommandScorer, FunctionScorer
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling
from teamrace.verifiers.verifier import Cases, Measure

_WANTED_AN_OBJECT = re.compile(
    "indices must be integers.*not '?str|is not subscriptable|has no attribute '(get|items|keys)'"
)


@dataclass(frozen=True)
class AnswerVerifier:
    scorer: FunctionScorer | CommandScorer
    file: str | None
    """The answer's name. None if it is a folder."""
    max_bytes: int
    run: str | None
    """A command that runs the answer. Only what it prints reaches the scorer."""
    is_json: bool
    """Whether what reaches the scorer is JSON."""
    schema: dict[str, Any] | None
    module: str | None = None
    """The file whose functions the scorer calls. They run in the answer's own sandbox."""
    usual_cases: Cases | None = None
    """None for a scorer that has only one set of cases."""

    @property
    def scorer_hash(self) -> str:
        file = self.scorer.file if isinstance(self.scorer, FunctionScorer) else None
        return hash_of_scorer(self.scorer.task_folder, self._commands, file)

    @property
    def earlier_hashes(self) -> tuple[str, str]:
        """What `scorer_hash` was for this scorer in older logs."""
        folder = self.scorer.task_folder
        if isinstance(self.scorer, CommandScorer):
            oldest = hash_in_format_2(folder, self.scorer.command, None)
        else:
            oldest = hash_in_format_2(folder, None, self.scorer.file)
        return oldest, hash_in_format_3(folder, self._commands)

    @property
    def _commands(self) -> str:
        scoring = self.scorer.command if isinstance(self.scorer, CommandScorer) else ""
        return f"{scoring} {self.run or ''}"

    async def collect(self, folder: Folder, path: str) -> bytes:
        if self.file:
            return folder.read(path, self.max_bytes)
        try:
            root = folder.subfolder(path)
            return await asyncio.to_thread(archive.pack, root, self.max_bytes, folder)
        except FileNotFoundError:
            raise InvalidAnswerError("A file vanished as it was read. Submit again.") from None

    async def lay_out(self, submission: bytes, folder: Path) -> None:
        await self._lay_out(submission, self.file, folder)

    @contextlib.asynccontextmanager
    async def prepared(self, submission: bytes) -> AsyncIterator[Measure]:
        async def measure(*, afresh: bool = True) -> Verdict:
            return await self.judge(submission, "live")

        yield measure

    async def try_scorer(self) -> Verdict:
        async with async_scratch() as folder:
            if isinstance(self.scorer, FunctionScorer):
                return await self.scorer.load(folder)
        return ruling("invalid", "A command cannot be tried without an answer.")

    async def judge(self, submission: bytes, cases: Cases | None = None) -> Verdict:
        if self.usual_cases:
            params = {**self.scorer.params, "cases": cases or self.usual_cases}
            scorer = replace(self.scorer, params=params)
            return await replace(self, scorer=scorer, usual_cases=None).judge(submission)
        try:
            archive.check_size(len(submission), self.max_bytes)
            if self.module:
                return await self._call(self.module, submission)
            if self.run:
                return await self._score(await self._run(self.run, submission), "output")
            return await self._score(submission, self.file)
        except InvalidAnswerError as fault:
            return ruling("invalid", str(fault))

    @contextlib.asynccontextmanager
    async def _staged(self, submission: bytes) -> AsyncIterator[Path]:
        async with async_scratch() as folder:
            await self._lay_out(submission, self.file, folder)
            if (self.scorer.task_folder / INPUT).is_dir():  # Last, so that no answer replaces it.
                source = self.scorer.task_folder / INPUT
                await asyncio.to_thread(shutil.copytree, source, folder, dirs_exist_ok=True)
            yield folder

    async def _call(self, module: str, submission: bytes) -> Verdict:
        assert isinstance(self.scorer, FunctionScorer)
        async with self._staged(submission) as folder, async_scratch() as scorers_folder:
            return await self.scorer.call(module, folder, scorers_folder)

    async def _run(self, command: str, submission: bytes) -> bytes:
        scorer = self.scorer
        async with self._staged(submission) as folder:
            result = await scorer.sandbox.run(
                ["bash", "-c", command], folder, scorer.limits, apart=True, timed=scorer.timed
            )
        if not result.ok:
            errors = result.stderr.decode(errors="replace")
            raise InvalidAnswerError(f"The program {result.ending}.\n{errors}")
        return result.stdout

    async def _score(self, data: bytes, file: str | None) -> Verdict:
        parsed = await asyncio.to_thread(read_answer, data, self.schema) if self.is_json else None
        async with async_scratch() as folder:
            if self.is_json and isinstance(self.scorer, FunctionScorer):
                return self._blame_form(parsed, await self.scorer.score(parsed, folder))
            if self.is_json:  # A command need not cope with every way to save JSON.
                data = json.dumps(parsed).encode()
            (place := folder / STATE_FOLDER / "answer").mkdir(parents=True)
            return await self.scorer.score(await self._lay_out(data, file, place), folder)

    def _blame_form(self, answer: object, verdict: Verdict) -> Verdict:
        """A scorer that fails on an answer of the wrong kind is not at fault.

        A missing key stays a failure, since the scorer may have the typing mistake.
        """
        if verdict.outcome != "failure" or not isinstance(self.scorer, FunctionScorer):
            return verdict
        keys = keys_read_by(self.scorer.file)
        if isinstance(answer, dict):
            if any(key not in answer and repr(key) in verdict.feedback for key in keys):
                return verdict.model_copy(update={"advice": _wanted(keys)})
            return verdict
        if _WANTED_AN_OBJECT.search(verdict.feedback):
            return ruling("invalid", f"{_wanted(keys)} It is {shorten(json.dumps(answer), 60)}.")
        return verdict

    async def _lay_out(self, data: bytes, file: str | None, folder: Path) -> Path:
        if file is None:
            await asyncio.to_thread(archive.unpack, data, folder, self.max_bytes)
            return folder
        Folder(folder).write(file, data, executable=data.startswith(b"#!"))
        return folder / file


def _wanted(keys: list[str]) -> str:
    return f"The answer must be {form_in_words(keys)}."
