"""A task's scorer, as a Python function or as a command. Each runs in a sandbox of its own."""

import asyncio
import codecs
import contextlib
import json
import os
import re
import secrets
import shlex
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from teamrace.verifiers.common.text import cut_middle, storable
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import MIB, Limits
from teamrace.verifiers.sandbox.runner import CHANNEL, STATE_FOLDER, Descriptors, Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.verdict import MAX_FEEDBACK, Outcome, Verdict, ruling

_SCORER_MAIN = Path(__file__).with_name("scorer_main.py").resolve()
_CALLS = _SCORER_MAIN.with_name("function_calls.py")
_NOT_THERE = re.compile(rb"command not found|\Abash: ")
_OWN_EXIT_CODES = range(1, 126)  # The rest mean that it could not start, or was killed.


def _cleaned_script(path: Path) -> bytes | None:
    """A shell script saved on Windows has a mark and line ends that no shell takes, and no
    permission to run."""
    if path.suffix != ".sh" or not path.is_file():
        return None
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


@dataclass(frozen=True)
class _Scorer:
    task_folder: Path
    params: Mapping[str, object]
    limits: Limits
    sandbox: Sandbox
    runs_answer: bool
    """Whether the scorer runs the answer. If so, a crash or a hang is the answer's fault."""
    timed: bool

    async def _run(
        self, command: list[str], folder: Path, *readable: Path, channel: int | None = None
    ) -> CommandResult:
        """Links to the task's files make its relative paths work in a folder that is writable."""
        for entry in self.task_folder.iterdir():
            if script := _cleaned_script(entry):
                Folder(folder).write(entry.name, script, executable=True)
            elif entry.name not in (STATE_FOLDER, "__pycache__"):
                (folder / entry.name).symlink_to(entry)
        paths = [self.task_folder, *readable]
        reference = self.task_folder / "reference"
        hidden = [reference] if self.runs_answer and reference.exists() else []
        return await self.sandbox.reading(paths, hidden).run(
            command,
            folder,
            self.limits,
            apart=True,
            timed=self.timed,
            descriptors=Descriptors(channel=channel),
        )

    @property
    def _at_fault(self) -> Outcome:
        return "invalid" if self.runs_answer else "failure"


@dataclass(frozen=True)
class FunctionScorer(_Scorer):
    file: Path

    async def score(self, answer: Any, folder: Path) -> Verdict:
        """`answer` is plain data, or a Path."""
        is_path = isinstance(answer, Path)
        return await self._ask(folder, answer=str(answer) if is_path else answer, is_path=is_path)

    async def load(self, folder: Path) -> Verdict:
        return await self._ask(folder)

    async def call(self, module: str, answers_folder: Path, folder: Path) -> Verdict:
        """The scorer and the answer run side by side, each in its sandbox, joined by a socket."""
        ours, theirs = socket.socketpair()

        async def serve(sandbox: Sandbox) -> CommandResult:
            command = ["python", "-B", str(_CALLS), module, str(CHANNEL)]
            try:
                descriptors = Descriptors(channel=theirs.fileno())
                return await sandbox.reading([_CALLS]).run(
                    command, answers_folder, self.limits, descriptors=descriptors
                )
            finally:
                with contextlib.suppress(OSError):
                    theirs.shutdown(socket.SHUT_RDWR)

        # The scorer waits on the answer, so it needs the answer's time as well as its own.
        limits = self.limits.model_copy(update={"seconds": 2 * self.limits.seconds + 30})
        with ours, theirs:
            async with self.sandbox.turn(timed=self.timed) as sandbox:
                serving = asyncio.create_task(serve(sandbox))
                try:
                    scorer = replace(self, sandbox=sandbox, limits=limits, timed=False)
                    verdict = await scorer._ask(folder, channel=ours.fileno())
                    if verdict.cause == "answer_ended":
                        result = await serving
                        return ruling("invalid", f"The answer {result.ending}.\n{result.output}")
                    return verdict
                finally:
                    serving.cancel()
                    await asyncio.wait([serving])

    async def _ask(self, folder: Path, channel: int | None = None, **question: object) -> Verdict:
        seal = secrets.token_hex(16)
        question |= {} if channel is None else {"answer": None, "channel": CHANNEL}
        question |= {"params": dict(self.params), "runs_answer": self.runs_answer, "seal": seal}
        Folder(folder).write(f"{STATE_FOLDER}/question.json", json.dumps(question).encode())
        command = ["python", "-B", str(_SCORER_MAIN), str(self.file)]
        result = await self._run(command, folder, _SCORER_MAIN, _CALLS, self.file, channel=channel)
        try:
            written = json.loads(Folder(folder).read(f"{STATE_FOLDER}/verdict.json", 4 * MIB))
            if result.ok and written.pop("seal") == seal:
                printed = storable(cut_middle(result.output.strip(), MAX_FEEDBACK))
                cause = "answer_ended" if written.pop("cause", None) else None
                return ruling(**written).model_copy(update={"printed": printed, "cause": cause})
        except (FileToolError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        report = f"The scorer {result.ending} and gave no verdict.\n{result.output}"
        return ruling(self._at_fault, report)


@dataclass(frozen=True)
class CommandScorer(_Scorer):
    command: str
    reader: ScoreReader = field(default_factory=lambda: ScoreReader(is_trusted=True))

    async def score(self, answer: Path, folder: Path) -> Verdict:
        path = shlex.quote(str(answer))
        command = self.command.replace("{answer}", path)
        if "{answer}" not in self.command:
            command = f"{command.rstrip()} {path}"
        result = await self._run(["bash", "-c", command], folder)
        if not result.ok:
            is_verdict = not result.stopped_at and result.exit_code in _OWN_EXIT_CODES
            outcome = "invalid" if is_verdict else self._at_fault
            if result.exit_code in (126, 127) and _NOT_THERE.search(result.stderr):
                outcome = "failure"
            return ruling(outcome, f"The scorer {result.ending}.\n{result.output}")
        # Tools such as wc print the answer's path, whose random digits are no score.
        stdout = result.stdout.replace(os.fsencode(answer), b"the answer")
        result = replace(result, stdout=stdout)
        # With no baseline, the first score sets the unit for all.
        return self.reader.verdict(result, "The scorer", is_baseline=True, otherwise=self._at_fault)
