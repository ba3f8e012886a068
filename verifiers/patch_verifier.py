"""The verifier of a repository: apply the patch to a clean copy, build, check and score it."""

import asyncio
import contextlib
import functools
import hashlib
import os
import sys
import weakref
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from teamrace.verifiers import patch_rules
from teamrace.verifiers.archive import check_size
from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.patch_summary import describe_patch
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.sandbox.accounts import FairSlots
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import STATE_FOLDER, Sandbox
from teamrace.verifiers.sandbox.supervised import CommandResult
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling
from teamrace.verifiers.verifier import Cases, Measure
from teamrace.verifiers.working_copy import WorkingCopy

MOST_COPIES = 8
"""How many patches are judged at once, at most. A comparison takes copies beyond these."""
_LIST_MODULES = (
    "import pkgutil, sys; del sys.path[0]; print(*(m.name for m in pkgutil.iter_modules()))"
)
_TRIES_IF_INTERRUPTED = 3


@dataclass
class _Untouched:
    """What the commands do even in the untouched repository."""

    altered: set[str] = field(default_factory=set)
    """The protected files that they rewrite."""
    built: set[str] = field(default_factory=set)
    """The top files and folders that the check writes to."""


@dataclass(eq=False)
class PatchVerifier:
    snapshot: Snapshot
    check: str | None
    command: str
    holds_clock: bool
    """Whether the score is the seconds that `command` takes, or a number that it prints."""
    timed: bool
    max_bytes: int
    limits: Limits
    sandbox: Sandbox
    build: str | None = None
    reader: ScoreReader = field(default_factory=ScoreReader)
    timed_limits: Limits | None = None
    """Tighter limits for `command`, so that a patch that hangs does not keep the cores quiet."""
    standing_checks: tuple[Check, ...] = ()
    """What was proved before the race, and holds for every valid patch."""

    def __post_init__(self) -> None:
        pool = self.sandbox.pool
        self._most = max(2, min(MOST_COPIES, pool.cores))
        self._slots = FairSlots(self._most, pool.accounts)
        self._idle: list[tuple[WorkingCopy, contextlib.ExitStack]] = []
        self._untouched, self._has_learnt = _Untouched(), False
        self._learning = asyncio.Lock()
        self._modules: set[str] = set()
        weakref.finalize(self, _discard_all, self._idle)

    @property
    def scorer_hash(self) -> str:
        identity = (self.snapshot.folder.name, self.check, self.command, self.holds_clock)
        return hashlib.sha256(repr(identity).encode()).hexdigest()

    async def collect(self, folder: Folder, path: str) -> bytes:
        """Return the whole copy's changes, whatever `path` is."""
        patch = await self.snapshot.diff(folder.root, self.sandbox)
        check_size(len(patch), self.max_bytes)
        return patch

    async def lay_out(self, submission: bytes, folder: Path) -> None:
        await self.snapshot.apply(submission, folder, self.sandbox)

    async def try_scorer(self) -> Verdict:
        return await self.judge(b"")

    async def judge(self, submission: bytes, cases: Cases | None = None) -> Verdict:
        async with self._slots.taken(), self._copy(None) as copy:
            verdict = await self._prepare(copy, submission, to_repeat=self._is_timing)
            return _about(submission, verdict or await self._measure(copy, submission))

    @contextlib.asynccontextmanager
    async def prepared(self, submission: bytes) -> AsyncIterator[Measure]:
        """Build and check once. Each measurement then starts from the same files."""

        async def measure(*, afresh: bool = True) -> Verdict:
            if afresh and not refusal:
                await asyncio.to_thread(copy.rewind)
            return _about(submission, refusal or await self._measure(copy, submission))

        async with self._copy(submission) as copy:
            is_ready = copy.holds == submission
            refusal = None if is_ready else await self._prepare(copy, submission, to_repeat=True)
            yield measure

    @property
    def _is_timing(self) -> bool:
        return self.timed or self.holds_clock

    @contextlib.asynccontextmanager
    async def _copy(self, wanted: bytes | None) -> AsyncIterator[WorkingCopy]:
        """Lend the copy that holds that patch, or else a new one, or the longest unused."""
        found = [pair for pair in self._idle if wanted is not None and pair[0].holds == wanted]
        found += [pair for pair in self._idle if pair[0].holds is None]
        if len(self._idle) > self._most:
            found.append(self._idle[0])
        with contextlib.ExitStack() as stack:
            if found:
                self._idle.remove(found[0])
                copy = found[0][0]
                stack.push(found[0][1])
            else:
                (place := stack.enter_context(scratch())).joinpath("copy").mkdir()
                await self.snapshot.fill(place / "copy", self.sandbox)
                copy = await asyncio.to_thread(WorkingCopy, self.snapshot.tree, place)
            yield copy  # After an error or a cancellation it is in doubt, and is thrown away.
            self._idle.append((copy, stack.pop_all()))
        while len(self._idle) > self._most + 2:
            self._idle.pop(0)[1].close()

    async def _prepare(self, copy: WorkingCopy, patch: bytes, *, to_repeat: bool) -> Verdict | None:
        """Return a verdict only if the patch is refused before it is scored."""
        try:
            check_size(len(patch), self.max_bytes)
            await asyncio.to_thread(copy.reset)
            await self._apply(copy, patch)
            if self.build:
                await self._step("The build", self.build, copy, patch)
            if self._is_timing and self.build:  # Then a timing needs nothing that the check makes.
                await asyncio.to_thread(copy.checkpoint)
                await self._step("The check", self.check, copy, patch)
                await asyncio.to_thread(copy.rewind)
            else:
                await self._check(copy, patch)
                if to_repeat:
                    await asyncio.to_thread(copy.checkpoint)
        except InvalidAnswerError as fault:
            return ruling("invalid", str(fault))
        copy.holds = patch if to_repeat else None
        return None

    async def _apply(self, copy: WorkingCopy, patch: bytes) -> None:
        original, protected = self.snapshot.tree, set(self.snapshot.protected)
        changed = await self.snapshot.apply(patch, copy.root, self.sandbox)
        new = {name for name in changed if not os.path.lexists(original / name)}
        if new and not self._modules:
            with scratch() as empty:
                listed = await self.sandbox.run(["python", "-c", _LIST_MODULES], empty, Limits())
            self._modules = {*listed.output.split(), *sys.stdlib_module_names}
        for name in changed:
            patch_rules.check_link(copy.root, name)
            if self.snapshot.guards_tests:
                patch_rules.check_run_settings(original, copy.root, name)
            if name in new:
                patch_rules.check_new_file(original, name, self._modules, protected)

    async def _check(self, copy: WorkingCopy, patch: bytes) -> None:
        """The check may also be the build. So a timing keeps what it writes, but only in places
        where the untouched repository's check writes too, and never in its home."""
        if not (self.check and self._is_timing):
            await self._step("The check", self.check, copy, patch)
            return
        before = await asyncio.to_thread(copy.scan)
        await self._step("The check", self.check, copy, patch)
        after, usual = await asyncio.to_thread(copy.scan), await self._usual(patch)
        if not patch:
            written = (name for name in after if after[name] != before.get(name))
            usual.built |= {name.partition("/")[0] for name in written} - {STATE_FOLDER}
        new = (name for name in after if name not in before)
        await asyncio.to_thread(copy.remove, [n for n in new if n.split("/")[0] not in usual.built])

    async def _measure(self, copy: WorkingCopy, patch: bytes) -> Verdict:
        limits = self.timed_limits or self.limits
        run = functools.partial(self._run, "The scoring command", self.command, copy, limits)
        try:
            result = await run(timed=self.timed)
            for _ in range(_TRIES_IF_INTERRUPTED):
                if result.was_interrupted and self._is_timing:
                    await asyncio.to_thread(copy.rewind)
                    result = await run(timed=self.timed)
            await self._refuse_tampering(copy, patch)
        except InvalidAnswerError as fault:
            return ruling("invalid", str(fault))
        if self.holds_clock:
            verdict = ruling("valid", f"It took {result.seconds:.4g} s.", result.seconds)
        else:
            if patch and self.reader.needs_baseline_for(result.stdout):
                await self._usual(patch)
            verdict = self.reader.verdict(result, "The scoring command", is_baseline=not patch)
        checks = self.standing_checks if verdict.valid else ()
        measured = {"seconds": result.seconds, "memory": result.peak_memory, "checks": checks}
        return verdict.model_copy(update=measured)

    async def _step(self, label: str, command: str | None, copy: WorkingCopy, patch: bytes) -> None:
        if command:
            await self._run(label, command, copy, self.limits, timed=False)
            for name in await self._refuse_tampering(copy, patch):
                self.snapshot.restore(copy.root, name)

    async def _refuse_tampering(self, copy: WorkingCopy, patch: bytes) -> set[str]:
        """Return the protected files that changed as they do in the untouched repository."""

        def find() -> set[str]:
            touched = (name for name in self.snapshot.protected if not copy.is_original(name))
            return {name for name in touched if self.snapshot.differs(copy.root, name)}

        if altered := await asyncio.to_thread(find):
            usual = await self._usual(patch)
            usual.altered |= set() if patch else altered
            if tampered := altered - usual.altered:
                raise InvalidAnswerError(f"Its code changed the protected file {min(tampered)}.")
        return altered

    async def _usual(self, patch: bytes) -> _Untouched:
        """The untouched repository is tried when a patch first needs to be held against it."""
        if patch:
            async with self._learning:
                if not self._has_learnt:
                    async with self.prepared(b"") as measure:
                        await measure()
                    self._has_learnt = True
        return self._untouched

    async def _run(
        self, label: str, command: str, copy: WorkingCopy, limits: Limits, *, timed: bool
    ) -> CommandResult:
        shell = ["bash", "-c", command]
        result = await self.sandbox.run(shell, copy.root, limits, apart=True, timed=timed)
        if not result.ok:
            raise InvalidAnswerError(f"{label} {result.ending}.\n{result.output}")
        return result


def _about(patch: bytes, verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"touches": describe_patch(patch)})


def _discard_all(idle: list[tuple[WorkingCopy, contextlib.ExitStack]]) -> None:
    for _, stack in idle:
        stack.close()
