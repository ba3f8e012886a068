"""The verifier of a repository: apply the patch to a clean copy, build, check and score it.

The empty patch is the baseline, and adds to the record. Any other is held against that record.
"""

import asyncio
import contextlib
import functools
import hashlib
import os
import sys
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from teamrace.verifiers import patch_rules
from teamrace.verifiers.archive import check_size
from teamrace.verifiers.checks import Check, not_possible, passed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.copy_pool import CopyPool
from teamrace.verifiers.patch_summary import describe_patch, touched_files
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.printed_score import ScoreReader
from teamrace.verifiers.same_work import claimed_time, counting, holding, observing
from teamrace.verifiers.same_work.extra_runs import ExtraRuns
from teamrace.verifiers.same_work.record import Output, Preparation, Record, Scoring
from teamrace.verifiers.same_work.replaced_clocks import hold_source
from teamrace.verifiers.same_work.scripts import any_calibrates, scripts_of
from teamrace.verifiers.same_work.value_limits import Requirement, values_of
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
_SECOND_LOOKS = 3
"""So many times, the baseline is run again before a patch is blamed for differing from it."""
_CLOCK_REPEATS = 2
"""A time that our clock contradicts is measured so many more times, each beside the baseline."""
_CHECK = "The check"
_SCORING = "The scoring command"


class _Scored(NamedTuple):
    result: CommandResult
    verdict: Verdict
    seen: Scoring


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
    record: Record | None = None
    """The baseline's, from before the race. Without one, the first patch has the baseline run."""
    same: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        pool = self.sandbox.pool
        most = max(2, min(MOST_COPIES, pool.cores))
        self._slots = FairSlots(most, pool.accounts)
        self._copies = CopyPool(self.snapshot, self.sandbox, most)
        self._usual = self.record or Record()
        """The record, with each run of the baseline that this verifier has made since."""
        self._learning = asyncio.Lock()
        self._has_learnt = self.record is not None
        self._looks_left = _SECOND_LOOKS
        self._preparations = weakref.WeakKeyDictionary[WorkingCopy, Preparation]()
        self._modules: set[str] = set()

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
        async with self._slots.taken(), self._copies.lend(None) as copy:
            verdict = await self._prepare(copy, submission, to_repeat=self._is_timing)
            return _about(submission, verdict or await self._measure(copy, submission))

    @contextlib.asynccontextmanager
    async def prepared(self, submission: bytes) -> AsyncIterator[Measure]:
        """Build and check once. Each measurement then starts from the same files."""

        async def measure(*, afresh: bool = True) -> Verdict:
            if afresh and not refusal:
                await asyncio.to_thread(copy.rewind)
            return _about(submission, refusal or await self._measure(copy, submission))

        async with self._copies.lend(submission) as copy:
            is_ready = copy.holds == submission
            refusal = None if is_ready else await self._prepare(copy, submission, to_repeat=True)
            yield measure

    @property
    def _is_timing(self) -> bool:
        return self.timed or self.holds_clock

    async def _prepare(
        self, copy: WorkingCopy, patch: bytes, *, to_repeat: bool, afresh: bool = False
    ) -> Verdict | None:
        """Return a verdict only if the patch is refused before it is scored.

        Unless `afresh`, a baseline that is on record already is spared the extra runs.
        """
        try:
            check_size(len(patch), self.max_bytes)
            await asyncio.to_thread(copy.reset)
            changed = await self._apply(copy, patch)
            if self.timed and not self.holds_clock:
                clock = await asyncio.to_thread(hold_source, self.snapshot.tree, copy.root, changed)
                if clock:
                    return _refusal([clock], None)
            if patch:
                await self._learn_baseline()
            await self._step("The build", self.build, copy, patch)
            checked = await self._check(copy, patch, to_repeat=to_repeat or self._runs_again)
            outline = await asyncio.to_thread(observing.outline, checked) if checked else None
            if self._usual.preparation and not (patch or afresh):
                seen = self._usual.preparation.model_copy(update={"check": outline})
            else:
                seen = await self._run_extras(copy, patch, outline)
        except InvalidAnswerError as fault:
            return ruling("invalid", str(fault))
        self._preparations[copy] = seen
        if patch:
            checks = await self._held(lambda: self._hold_preparation(seen), has_scored=False)
            if holding.fault_of(checks):
                is_about_tests = any(c.kind == "tests" and c.state == "failed" for c in checks)
                return _refusal(checks, checked if is_about_tests else None)
        else:
            self._note(Record(preparation=seen))
        copy.holds = patch if to_repeat else None
        return None

    @property
    def _runs_again(self) -> bool:
        """Whether a check against the record may need the copy as it was before a run."""
        has_timings = bool(self._usual.scoring and self._usual.scoring.timings)
        has_scripts = any(map(self._protected_scripts, (self.check, self.command)))
        return bool(self.same) or has_scripts or has_timings

    async def _apply(self, copy: WorkingCopy, patch: bytes) -> list[str]:
        """Return the names of the files that have changed."""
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
        return changed

    async def _check(
        self, copy: WorkingCopy, patch: bytes, *, to_repeat: bool
    ) -> CommandResult | None:
        """The check may also be the build. So a timing keeps what it writes, but only in places
        where the untouched repository's check writes too, and never in its home."""
        check = functools.partial(self._step, _CHECK, self._counted_check, copy, patch)
        if self._is_timing and self.build:  # Then a timing needs nothing that the check makes.
            await asyncio.to_thread(copy.checkpoint)
            result = await check()
            await asyncio.to_thread(copy.rewind)
            return result
        if self._is_timing and self.check:
            before = await asyncio.to_thread(copy.scan)
            result = await check()
            after = await asyncio.to_thread(copy.scan)
            if not patch:
                written = (name for name in after if after[name] != before.get(name))
                tops = {name.partition("/")[0] for name in written} - {STATE_FOLDER}
                self._note(Record(built=tuple(tops)))
            new = (name for name in after if name not in before)
            stray = [name for name in new if name.partition("/")[0] not in self._usual.built]
            await asyncio.to_thread(copy.remove, stray)
        else:
            result = await check()
        if to_repeat:
            await asyncio.to_thread(copy.checkpoint)
        return result

    @property
    def _counted_check(self) -> str | None:
        is_go = any((self.snapshot.tree / name).exists() for name in ("go.mod", "go.work"))
        return counting.GO_NAMES_ITS_TESTS + self.check if self.check and is_go else self.check

    def _protected_scripts(self, command: str | None) -> list[str]:
        return [name for name in scripts_of(command or "") if name in self.snapshot.protected]

    async def _run_extras(
        self, copy: WorkingCopy, patch: bytes, check: Output | None
    ) -> Preparation:
        """The baseline's first run tries every script. Later runs ask those that answered."""
        extra = ExtraRuns(copy, self.sandbox, self._run, is_baseline=not patch)
        is_first = not (patch or self._usual.preparation)
        usual = self._usual.preparation or Preparation()
        of_check = self._protected_scripts(self.check) if is_first else [*usual.check_scripts]
        of_score = self._protected_scripts(self.command) if is_first else [*usual.scoring_scripts]
        same = extra.steady_same if is_first else extra.same
        limits = self.timed_limits or self.limits
        return Preparation(
            check=check,
            check_scripts=await extra.scripts(_CHECK, self.check or "", of_check, self.limits),
            scoring_scripts=await extra.scripts(_SCORING, self.command, of_score, limits),
            same={command: await same(command, self.limits) for command in self.same},
        )

    async def _measure(self, copy: WorkingCopy, patch: bytes) -> Verdict:
        try:
            scored = await self._score(copy, patch)
            if scored.verdict.valid and patch:
                return await self._hold_scoring(copy, patch, scored)
        except InvalidAnswerError as fault:
            return ruling("invalid", str(fault))
        if scored.verdict.valid:
            for each in () if self._usual.scoring else self.requirements:
                each.refuse_unless_usable(values_of(scored.seen, scored.seen, 0))
            self._note(Record(scoring=scored.seen))
        return scored.verdict.model_copy(update={"record": self._usual})

    async def _score(self, copy: WorkingCopy, patch: bytes) -> _Scored:
        limits = self.timed_limits or self.limits
        run = functools.partial(self._run, _SCORING, self.command, copy, limits, timed=self.timed)
        result = await run()
        for _ in range(_TRIES_IF_INTERRUPTED):
            if result.was_interrupted and self._is_timing:
                await asyncio.to_thread(copy.rewind)
                result = await run()
        await self._refuse_tampering(copy, patch)
        if self.holds_clock:
            verdict = ruling("valid", f"It took {result.seconds:.4g} s.", result.seconds)
        else:
            verdict = self.reader.verdict(result, _SCORING, is_baseline=not patch)
        seen = await asyncio.to_thread(observing.scoring_of, result, verdict)
        measured = {"seconds": result.seconds, "memory": result.peak_memory}
        return _Scored(result, verdict.model_copy(update=measured), seen)

    def _hold_preparation(self, seen: Preparation) -> list[Check]:
        checks = [*self.standing_checks]
        if self.check:
            checks.append(passed("check_command"))
        else:
            checks.append(not_possible("check_command", "there is no --check"))
        if usual := self._usual.preparation:
            checks += holding.hold_preparation(usual, seen)
        return checks

    async def _hold_scoring(self, copy: WorkingCopy, patch: bytes, scored: _Scored) -> Verdict:
        prepared = self._preparations[copy]
        checks = self._hold_preparation(prepared)
        if not (self._usual.preparation and self._usual.scoring):
            checks.append(not_possible("whole_run", "the untouched repository does not score"))
            return scored.verdict.model_copy(update={"checks": tuple(checks)})
        if self.holds_clock:
            checks.append(passed("clock", "teamrace timed it"))
        else:
            clock = claimed_time.hold_clocks(self._usual.preparation, prepared)
            if not (clock and clock.state == "failed"):
                scored, by_our_clock = await self._hold_time(copy, patch, scored)
                clock = by_our_clock or clock
            if not scored.verdict.valid:
                return scored.verdict
            checks += claimed_time.to_list(clock, scored.verdict, scored.seen, timed=self.timed)
        lines = observing.lines_of(scored.result.stdout)

        def hold() -> list[Check]:
            return holding.hold_scoring(self._usual, scored.seen, scored.verdict.reading, lines)

        checks += await self._held(hold, has_scored=True)
        checks += self._hold_requirements(patch, scored.seen)
        if holding.fault_of(checks):
            return _refusal(checks, scored.result)
        update = {"checks": holding.joined(checks), "record": self._usual}
        return scored.verdict.model_copy(update=update)

    def _hold_requirements(self, patch: bytes, seen: Scoring) -> list[Check]:
        """A multiple is of the record from before the race, so that no limit moves."""
        usual = (self.record or self._usual).scoring
        if not (usual and self.requirements):
            return []
        changed = sum(file.added + file.removed for file in touched_files(patch))
        values = values_of(seen, usual, changed)
        return [each.check(values, values_of(usual, usual, 0)) for each in self.requirements]

    async def _hold_time(
        self, copy: WorkingCopy, patch: bytes, scored: _Scored
    ) -> tuple[_Scored, Check | None]:
        """Return the last measurement, and its check if our clock can say anything of it."""
        timings = self._usual.scoring.timings if self._usual.scoring else ()
        if not claimed_time.can_be_held(timings) or self._calibrates:
            return scored, None
        check = claimed_time.hold(claimed_time.typical(timings), scored.seen)
        for _ in range(_CLOCK_REPEATS):  # A stall of the machine looks the same, but passes.
            if not (check and check.state == "failed"):
                break
            async with self.prepared(b"") as measure:
                await measure()
            assert self._usual.scoring
            timings = self._usual.scoring.timings
            await asyncio.to_thread(copy.rewind)
            scored = await self._score(copy, patch)
            check = claimed_time.hold(timings[-1], scored.seen)
        return scored, None if claimed_time.is_computed(timings) else check

    @functools.cached_property
    def _calibrates(self) -> bool:
        return any_calibrates(self.snapshot.tree, scripts_of(self.command))

    async def _held(self, hold: Callable[[], list[Check]], *, has_scored: bool) -> list[Check]:
        """The baseline may vary more than its record shows, or differ on this machine."""
        if not holding.fault_of(checks := hold()):
            return checks
        async with self._learning:
            if self._looks_left and holding.fault_of(hold()):
                self._looks_left -= 1
                await self._run_baseline(to_score=has_scored)
        return hold()

    async def _learn_baseline(self) -> None:
        async with self._learning:
            if not (self._has_learnt or self._usual.scoring):
                verdict = await self._run_baseline(to_score=True)
                if verdict and not verdict.valid and (self.same or self.requirements):
                    raise UserError(
                        f"The untouched repository does not score. {verdict.feedback}\n",
                        "--same and --require need it to. Fix it, or leave them out.",
                    )
            self._has_learnt = True

    async def _run_baseline(self, *, to_score: bool) -> Verdict | None:
        async with self._copies.lend(None) as copy:
            refusal = await self._prepare(copy, b"", to_repeat=self._is_timing, afresh=True)
            return refusal or (await self._measure(copy, b"") if to_score else None)

    def _note(self, seen: Record) -> None:
        self._usual = self._usual.merged(seen)

    async def _step(
        self, label: str, command: str | None, copy: WorkingCopy, patch: bytes
    ) -> CommandResult | None:
        if not command:
            return None
        result = await self._run(label, command, copy, self.limits)
        for name in await self._refuse_tampering(copy, patch):
            self.snapshot.restore(copy.root, name)
        return result

    async def _refuse_tampering(self, copy: WorkingCopy, patch: bytes) -> set[str]:
        """Return the protected files that changed as they do in the untouched repository."""

        def find() -> set[str]:
            touched = (name for name in self.snapshot.protected if not copy.is_original(name))
            return {name for name in touched if self.snapshot.differs(copy.root, name)}

        altered = await asyncio.to_thread(find)
        if altered and not patch:
            self._note(Record(altered=tuple(altered)))
        if tampered := altered.difference(self._usual.altered):
            raise InvalidAnswerError(f"Its code changed the protected file {min(tampered)}.")
        return altered

    async def _run(
        self, label: str, command: str, copy: WorkingCopy, limits: Limits, *, timed: bool = False
    ) -> CommandResult:
        shell = ["bash", "-c", command]
        result = await self.sandbox.run(shell, copy.root, limits, apart=True, timed=timed)
        if not result.ok:
            output = counting.without_go_progress(result.output)
            raise InvalidAnswerError(f"{label} {result.ending}.\n{output}")
        return result


def _refusal(checks: list[Check], result: CommandResult | None) -> Verdict:
    output = counting.without_go_progress(result.output) if result else ""
    verdict = ruling("invalid", f"{holding.fault_of(checks)}\n{output}")
    faults = tuple(check for check in checks if check.state == "failed")
    return verdict.model_copy(update={"checks": faults})


def _about(patch: bytes, verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"touches": describe_patch(patch)})
