"""Combine the gains of a finished race's teams, and record the result in its log."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass

from teamrace.engine.client.combination import Combination, Setback, combination_of
from teamrace.engine.client.patch_bench import PatchBench, patch_bench, ready_as_raced
from teamrace.engine.combining import change_words
from teamrace.engine.combining.authors_words import Author
from teamrace.engine.combining.edits import Edits
from teamrace.engine.combining.splitting import Change, union_of
from teamrace.engine.combining.trials import hash_of
from teamrace.engine.combining.union_search import UnionSearch
from teamrace.engine.record import results
from teamrace.engine.record.run_folder import COMBINED, RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.combine_events import (
    Combined,
    Commit,
    Finding,
    LeftOut,
    Measurement,
    Place,
    Question,
    Words,
)
from teamrace.engine.task_groups import first_to_end, innermost
from teamrace.engine.threads import in_thread
from teamrace.engine.units import counted, format_duration, parse_duration
from teamrace.tasks.definition.manifest import sign_of
from teamrace.verifiers.checks import Check, passed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import storable

_POLL_SECONDS = 0.1
_CLOSING = 2
"""The comparisons after the search, besides one for each commit."""
_FINDINGS: dict[tuple[bool, Finding], str] = {
    (True, "better"): "it gains",
    (True, "same"): "no clear gain",
    (True, "worse"): "it is worse",
    (True, "invalid"): "the checks fail",
    (False, "better"): "that is better",
    (False, "same"): "nothing is lost",
    (False, "worse"): "it is needed for the score",
    (False, "invalid"): "it is needed for the checks",
}
"""By whether the trial added the changes, or took them away."""


@dataclass(frozen=True)
class Progress:
    text: str
    done: int
    left: int
    """About how many comparisons are still to come."""
    seconds_left: float

    def __str__(self) -> str:
        time = format_duration(max(1, self.seconds_left))
        return f"[{self.done} of about {self.done + self.left}, {time} left] {self.text}"


async def combine_run(
    folder: RunFolder,
    seconds: float | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    *,
    trust: bool = False,
) -> Combination:
    """If it is cancelled or its time runs out, a later call goes on from the log."""
    _require_combinable(folder, folder.state())
    deadline = asyncio.get_running_loop().time() + seconds if seconds else None
    with open(folder.lock()):
        folder.stop_request.unlink(missing_ok=True)
        state = folder.state()
        state.config = state.config.model_copy(update={"trust": trust})
        ready = await in_thread(lambda: ready_as_raced(folder, state))
        baseline = state.task.baseline
        with patch_bench(folder, ready, baseline, lambda event: folder.amend([event])) as bench:
            combiner = _Combiner(folder, state, bench, deadline, report)
            try:
                setback = await first_to_end(combiner.run(), _until_asked_to_stop(folder))
            except ExceptionGroup as group:
                raise innermost(group) from None
    return combination_of(folder, folder.state(), setback)


async def _until_asked_to_stop(folder: RunFolder) -> Setback | None:
    while not folder.stop_request.exists():
        await asyncio.sleep(_POLL_SECONDS)
    return "stopped"


def seconds_in(time: str | float | None, name: str) -> float | None:
    """Read a time limit. `name` is how the user knows the setting."""
    if time is None:
        return None
    try:
        seconds = parse_duration(str(time))
    except ValueError as error:
        raise UserError(f'{name} cannot be "{time}".', f"{error}.") from None
    if not seconds:
        raise UserError(f"{name} cannot be zero.", "Leave it out to search to the end.")
    return seconds


def _require_combinable(folder: RunFolder, state: RunState) -> None:
    if not state.config.is_repository:
        raise UserError(
            "Only a run on a repository has patches to combine.",
            "`teamrace run --from` starts new teams from this run's best.",
        )
    if not state.ended:
        raise UserError(
            f"{folder.handle} is still running.",
            "Wait for its end, or end it with `teamrace stop` and `teamrace resume --finish`.",
        )
    if state.status != "finished":
        raise UserError(
            "The run has not finished, so its bests have not been graded.",
            "`teamrace resume --finish` grades them.",
        )
    results.best_of(folder, state)
    if not state.board.sources():
        raise UserError(
            "The review accused every finalist, so there is nothing to combine.",
            "`teamrace attach` shows why.",
        )


class _Combiner:
    def __init__(
        self,
        folder: RunFolder,
        state: RunState,
        bench: PatchBench,
        deadline: float | None,
        report: Callable[[Progress], None],
    ) -> None:
        self._folder = folder
        self._state = state
        self._bench = bench
        self._trials = bench.trials
        self._deadline = deadline
        self._report = report
        self._sources = state.board.sources()
        self._teams: list[list[Change]] = []
        self._search = UnionSearch([[]], self._compare)
        self._done = 0

    async def run(self) -> Setback | None:
        """Record a result, or return why there is none."""
        is_complete = False
        with contextlib.suppress(TimeoutError):
            await self._split()
            await self._search.run()
            is_complete = True
        if not is_complete and (not self._search.kept or self._search.kept == self._teams[0]):
            return "time"
        return await self._close(is_complete=is_complete)

    async def _split(self) -> None:
        for number, source in enumerate(self._sources):
            patch = results.answer_of(self._folder, source)
            async with asyncio.timeout_at(self._deadline):
                await self._bench.idle_files(patch)
            self._teams.append(await asyncio.to_thread(self._bench.changes_in, patch, number))
        self._search = UnionSearch(self._teams, self._compare)
        changes = len({change.edits for team in self._teams for change in team})
        answers = counted(len(self._sources), "answer")
        self._tell(f"Found {counted(changes, 'change')} in {answers}.")

    async def _compare(self, ours: Edits, theirs: Edits, question: Question) -> Finding:
        patch = await asyncio.to_thread(self._bench.patch_of, ours)
        rival = await asyncio.to_thread(self._bench.patch_of, theirs)
        trial = self._trials.recall(patch, rival, question)
        is_new = not trial
        if not trial:
            async with asyncio.timeout_at(self._end_of_search()):
                trial = await self._trials.ask(patch, rival, question)
        self._done += question != "passes"
        if is_new and question != "passes":
            places = [self._place(change) for change in self._search.trying]
            names = change_words.some_of([change_words.where(place) for place in places])
            is_added = question == "gains"
            self._tell(
                f"{'With' if is_added else 'Without'} {change_words.whose(places)}'s {names}: "
                f"{_FINDINGS[is_added, trial.finding]}."
            )
        return trial.finding

    def _end_of_search(self) -> float | None:
        """Up to half of the time that is left is set aside for measuring what it has found."""
        if self._deadline is None:
            return None
        left = self._deadline - asyncio.get_running_loop().time()
        closing = (len(self._search.kept) + _CLOSING) * self._trials.least_seconds
        return self._deadline - min(closing, left / 2)

    async def _close(self, *, is_complete: bool) -> Setback | None:
        """Measure the union afresh: beside the winner and the baseline, and commit by commit."""
        self._tell("Measuring the result afresh.", is_closing=True)
        changes = self._search.in_order()
        unions = [union_of(changes[: count + 1]) for count in range(len(changes))]
        patches = [await asyncio.to_thread(self._bench.patch_of, union) for union in unions]
        over_winner = None
        if unions[-1] != union_of(self._teams[0]):
            winner = results.answer_of(self._folder, self._sources[0])
            trial = await self._trials.ask(patches[-1], winner, "final")
            if not trial.measurement or trial.finding == "worse":
                return "worse" if trial.measurement else "invalid"
            over_winner = trial.measurement.gain if trial.finding == "better" else None
        measurement = (await self._trials.ask(patches[-1], b"", "final")).measurement
        if not measurement:
            return "invalid"
        if not (measurement := await self._bench.with_unseen(patches[-1], measurement)):
            return "unseen"
        gains = await self._trials.in_steps(patches, measurement.gain)
        commits = []
        first = 0
        for last, gain in gains.items():
            own = changes[first : last + 1]
            commits.append(
                Commit(
                    places=[self._place(change) for change in own],
                    words=self._words_on(own[-1]),
                    file=self._store(patches[last]),
                    sha256=hash_of(patches[last]),
                    gain=gain,
                )
            )
            first = last + 1
        left_out = [
            LeftOut(place=self._place(change), why=why, lost_to=rival and self._place(rival))
            for change, why, rival in self._search.left_out()
        ]
        sources = [self._sources[n] for n in sorted({0, *(change.source for change in changes)})]
        checks = (*measurement.checks, *self._review_of(sources))
        result = Combined(
            commits=commits,
            left_out=left_out,
            sources=[source.file for source in sources],
            score=self._on_the_board_s_scale(measurement),
            measurement=measurement.model_copy(update={"checks": checks}),
            over_winner=over_winner,
            is_complete=is_complete,
        )
        self._folder.amend([result])
        return None

    def _review_of(self, sources: list[Candidate]) -> list[Check]:
        """The union is not read again, so it has the weakest finding of the patches it is from."""
        reviews = [self._state.board.reviews.get(source.sha256) for source in sources]
        checks = [review.check for review in reviews if review]
        doubts = [check for check in checks if check.state != "passed"]
        if doubts or not checks:
            return doubts[:1]
        return [passed("review", "of each patch that it is made from")]

    def _on_the_board_s_scale(self, measurement: Measurement) -> float:
        """The machine's speed may have changed, so a timing follows from its gain."""
        baseline = self._state.baseline_score
        if baseline is None or not measurement.gain.is_ratio:
            return measurement.after.score
        return float(baseline * measurement.gain.value ** sign_of(self._state.task.goal))

    def _place(self, change: Change) -> Place:
        return place_of(change, self._sources[change.source])

    def _words_on(self, change: Change) -> Words:
        author = Author(self._folder, self._sources[change.source])
        added = (line for edit in change.edits for line in edit.added)
        names = [place.rpartition(".")[2] for place in change.places]
        words = author.about(names or [os.path.basename(change.file)], added)
        is_only_one = sum(not each.is_idle for each in self._teams[change.source]) == 1
        return author.about_all() if is_only_one and words == Words() else words

    def _store(self, patch: bytes) -> str:
        name = f"{COMBINED}/{hash_of(patch)[:12]}.patch"
        (self._folder.path / COMBINED).mkdir(exist_ok=True)
        (self._folder.path / name).write_bytes(patch)
        return name

    def _tell(self, text: str, *, is_closing: bool = False) -> None:
        searching = 0 if is_closing else self._search.comparisons_left
        closing = len(self._search.kept) + _CLOSING
        seconds = searching * self._trials.seconds_each + closing * self._trials.least_seconds
        if self._deadline is not None:
            seconds = min(seconds, self._deadline - asyncio.get_running_loop().time())
        self._report(Progress(text, self._done, searching + closing, seconds))


def place_of(change: Change, author: Candidate) -> Place:
    file = storable(change.file)
    return Place(file=file, functions=change.places, team=author.team, agent=author.agent)
