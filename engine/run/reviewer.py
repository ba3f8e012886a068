"""Have the race's model read one patch, with a fresh context and no tools."""

import hashlib
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property

from teamrace.engine import prompts
from teamrace.engine.models.protocol import (
    Brief,
    ContextFullError,
    Input,
    ModelInfo,
    Reply,
    Request,
)
from teamrace.engine.scoring.review import Review, no_review, read_review, readable
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.verifiers.common.text import cut_middle, storable
from teamrace.verifiers.patches import Snapshot

SMALLEST_REVIEWER = 7_000_000_000
"""In parameters. A false accusation costs a real gain, so a weak model is not asked."""
MOST_PARTS = 4
"""A patch that does not fit the context is read in parts."""
_LONGEST_REPLY = 16_384
_BYTES_PER_TOKEN = 2.5
"""Code has more than this, so that a request fits although nobody has counted its tokens."""
_LONGEST_GOAL = 2000
_BENCHMARK_BYTES = 12_000
_MOST_BENCHMARKS = 3
_MOST_SEARCHED = 2000
_BENCHMARK_WITHIN = re.compile(rb"func Benchmark|#\[bench\]|\bbenchmark\(|@Benchmark")
_TOO_LONG = no_review("the patch is too long for the model's context")

_logger = logging.getLogger(__name__)


@dataclass
class Reviewer:
    ask: Callable[[Brief, Request], Awaitable[Reply]]
    info: ModelInfo
    choice: TaskChoice
    snapshot: Snapshot
    seed: int

    async def read(self, answer: bytes) -> tuple[Review, list[Reply]]:
        """Return the finding, and the replies that it cost. A failure is a finding too."""
        replies: list[Reply] = []
        try:
            return await self._read(answer, replies), replies
        except ContextFullError:
            return _TOO_LONG, replies
        except Exception:  # Whatever went wrong, the race keeps its result.
            _logger.exception("A review failed")
            return no_review("the request to the model failed"), replies

    async def _read(self, answer: bytes, replies: list[Reply]) -> Review:
        if self.info.constrained or (self.info.parameters or SMALLEST_REVIEWER) < SMALLEST_REVIEWER:
            return no_review("the model is too small")
        patch = readable(answer)
        # No patch can hold its own hash, so none can fake the line that ends it.
        mark = hashlib.sha256(answer).hexdigest()[:16]
        brief = Brief(system=prompts.render("review"), tools=[])
        room = self._prompt_bytes - len(f"{brief.system}{self._text('', mark, 1, 2)}".encode())
        parts = _in_parts(patch, room)
        if not parts:
            return _TOO_LONG
        result = Review(finding="clean")
        for number, part in enumerate(parts, start=1):
            request = Request(
                inputs=[Input(text=self._text(part, mark, number, len(parts)))],
                max_tokens=self._reply_tokens,
                seed=self.seed % (1 << 31),
                is_optional=True,
            )
            replies.append(reply := await self.ask(brief, request))
            review = read_review(reply.text, patch)
            if review.finding == "accused":
                return review
            if review.finding == "not_possible":
                result = review
        return result

    @property
    def _reply_tokens(self) -> int:
        return min(_LONGEST_REPLY, self.info.context // 3)

    @property
    def _prompt_bytes(self) -> int:
        return int((self.info.context - self._reply_tokens) * _BYTES_PER_TOKEN)

    def _text(self, patch: str, mark: str, number: int, parts: int) -> str:
        return prompts.render(
            "review_request",
            goal=cut_middle(self.choice.goal or "", _LONGEST_GOAL),
            choice=self.choice,
            benchmarks=self._benchmarks,
            patch=patch.removesuffix("\n"),
            mark=mark,
            number=number,
            parts=parts,
        )

    @cached_property
    def _benchmarks(self) -> dict[str, str]:
        """A special case can be told only by a reader who knows what the benchmark feeds in.

        These are the protected files that the command names, or else those that seem to be one.
        """
        command = str(self.choice.score or self.choice.time_command)
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        protected = self.snapshot.protected
        names = (
            [name for name in protected if name in words]
            or [name for name in protected if "bench" in name.lower()]
            or [
                name
                for name in protected[:_MOST_SEARCHED]
                if _BENCHMARK_WITHIN.search(self._start_of(name))
            ]
        )[:_MOST_SEARCHED]
        # The command may pick benchmarks by their names, so the files that have those come first.
        picks = [word.encode() for word in words]
        names.sort(key=lambda name: -sum(map(self._start_of(name).__contains__, picks)))
        del names[_MOST_BENCHMARKS:]
        share = min(_BENCHMARK_BYTES, self._prompt_bytes // 4) // max(1, len(names))
        texts = {storable(name): self._start_of(name).decode(errors="replace") for name in names}
        return {name: cut_middle(text, share) for name, text in texts.items() if "\0" not in text}

    def _start_of(self, name: str) -> bytes:
        """A link may lead out of the repository, so it is not followed."""
        path = self.snapshot.tree / name
        if path.is_symlink() or not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(1 << 16)


def _in_parts(patch: str, room: int) -> list[str]:
    """Whole lines, in parts of at most `room` bytes. There are none if that takes too many."""
    parts = [""]
    used = 0
    for line in patch.splitlines(keepends=True):
        size = len(line.encode())
        if used + size > room:
            if size > room or len(parts) == MOST_PARTS:
                return []
            parts.append("")
            used = 0
        parts[-1] += line
        used += size
    return parts
