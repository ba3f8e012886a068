"""Try a scorer on wrong answers: those that the task lists, and spoiled copies of a valid one."""

import asyncio
import inspect
import itertools
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from teamrace.tasks.definition.manifest import Manifest, beats
from teamrace.tasks.definition.task import Example
from teamrace.tasks.preparing import alterations
from teamrace.tasks.preparing.baseline import example_answer
from teamrace.tasks.preparing.noise import Baseline, differ
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.text import decode, shorten
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling
from teamrace.verifiers.verifier import Verifier

INVALID = "invalid"
"""The task's subfolder of answers that must be refused. Each is named after what is wrong."""
MOST_ALTERED = 24
PATIENCE_SECONDS = 15
"""After this long, no further altered answer is tried."""
SLOWEST, GRACE_SECONDS = 10, 20
"""A verdict may take this many times as long as the valid answer's did, plus the grace."""
_NOISE_MARGIN = 3
_RESULTS: dict[alterations.Way, str] = {
    "drop": "an item dropped from its result",
    "repeat": "an item repeated in its result",
    "empty": "its result emptied",
    "huge": "a huge number in its result",
    "negative": "a negative number in its result",
}
_NUMBER = re.compile(rb"\d+")


@dataclass(frozen=True)
class Trial:
    words: str
    """What is wrong with the answer."""
    verdict: Verdict
    is_suspicious: bool = False
    """Whether it scores clearly better than every example."""

    @property
    def reason(self) -> str:
        return shorten(self.verdict.feedback.partition("\n")[0], 160)


async def try_listed(ready: ReadyTask, verifier: Verifier) -> list[Trial]:
    """Judge the answers in the task's `invalid/` folder."""
    folder = ready.folder / INVALID
    if ready.task.origin != "teamrace" or not folder.is_dir():
        return []
    manifest = ready.task.manifest
    trials = []
    for path in sorted(folder.iterdir()):
        if path.suffix == manifest.suffix if manifest.file_name else path.is_dir():
            try:
                verdict = await verifier.judge(await verifier.collect(Folder(folder), path.name))
            except (FileToolError, InvalidAnswerError) as error:
                verdict = ruling("invalid", str(error))
            trials.append(Trial(re.sub("[-_]+", " ", path.stem), verdict))
    return trials


async def try_altered(
    ready: ReadyTask, verifier: Verifier, measured: dict[Example, Baseline]
) -> list[Trial]:
    """Judge spoiled copies of an example. `measured` has the examples that are valid."""
    manifest = ready.task.manifest
    is_code = manifest.answer in ("program", "function")
    best = measured.get("reference") or measured["starter"]
    name: Example = "reference" if "reference" in measured else "starter"
    if is_code and "starter" in measured:  # A starter is quicker to run.
        name = "starter"
    answer = await example_answer(ready, verifier, name) or b""
    seconds = SLOWEST * measured[name].seconds + GRACE_SECONDS
    deadline = time.monotonic() + PATIENCE_SECONDS
    trials = []
    for words, altered in itertools.islice(_altered(manifest, answer), MOST_ALTERED):
        if time.monotonic() > deadline:
            break
        try:
            verdict = await asyncio.wait_for(verifier.judge(altered), seconds)
        except TimeoutError:
            verdict = ruling("failure", f"It gave no verdict in {seconds:.0f} s")
        if is_code and verdict.score in measured[name].scores:  # It had nothing to alter.
            continue
        is_suspicious = _is_clearly_better(manifest, verdict.score, best)
        trials.append(Trial(f"the {name} with {words}", verdict, is_suspicious))
    return trials


def _is_clearly_better(manifest: Manifest, score: float | None, best: Baseline) -> bool:
    if score is None or best.score is None or not beats(manifest.goal, score, best.score):
        return False
    return differ(score, best.score) and abs(score - best.score) > _NOISE_MARGIN * best.noise


def _altered(manifest: Manifest, answer: bytes) -> Iterator[tuple[str, bytes]]:
    """A patch, a folder, and code that is not plain Python are left alone."""
    is_python = manifest.suffix == ".py" and not (manifest.run or manifest.module)
    if manifest.answer == "json":
        for each in alterations.alterations(json.loads(decode(answer))):
            yield each.words, json.dumps(each.value).encode()
    elif manifest.answer == "file" and manifest.data_only:
        yield from _altered_lines(answer.splitlines(keepends=True))
    elif manifest.answer == "function" and is_python:
        yield from _altered_code("__getattr__ = spoiled_functions", answer)
    elif manifest.answer == "program" and is_python and not manifest.score:
        yield from _altered_code("print_spoiled", answer)


def _altered_code(call: str, source: bytes) -> Iterator[tuple[str, bytes]]:
    for way in get_args(alterations.Way):
        code = f"{inspect.getsource(alterations)}\n{call}({source!r}, {way!r})\n"
        yield _RESULTS[way], code.encode()


def _altered_lines(lines: list[bytes]) -> Iterator[tuple[str, bytes]]:
    if not lines:
        return
    head = b"".join(lines[:-1])
    last = lines[-1].rstrip(b"\r\n") + b"\n"
    yield "its last line dropped", head
    yield "its last line given twice", head + last + last
    if _NUMBER.search(last):
        huge = str(alterations.HUGE_WHOLE).encode()
        yield "a huge number in its last line", head + _NUMBER.sub(huge, last, count=1)
