"""All that it takes to cut up, join and measure a run's patches, outside its engine."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator

from teamrace.engine.client.scratch_store import Entry, ScratchStore, scratch_store
from teamrace.engine.combining.edits import Edits, File, edited
from teamrace.engine.combining.idle_files import idle_files
from teamrace.engine.combining.splitting import Change, split
from teamrace.engine.combining.trials import Trials, hash_of
from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.rescoring import stored_task
from teamrace.engine.scoring.combine_events import FilesWatched, Measurement, Trial
from teamrace.engine.scoring.judge import Judge, NoScoreError
from teamrace.engine.scoring.unseen import try_unseen
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.tasks.preparing.task_copies import restore_snapshot
from teamrace.verifiers.common.errors import UserError

Record = Callable[[events.AnyEvent], None]
Contents = dict[str, File | None]


class PatchBench:
    def __init__(
        self,
        folder: RunFolder,
        ready: ReadyRepository,
        baseline: Baseline,
        store: ScratchStore,
        record: Record,
    ) -> None:
        """What the run's log already has of these files is not measured again."""
        self.ready = ready
        self.store = store
        self._sandbox = ready.sandbox([folder.path])
        self._record = record
        judge = Judge.of(ready, self._sandbox, baseline)
        earlier = folder.find_events(Query(types=["trial", "files_watched"]))
        self.trials = Trials(judge, [e for e in earlier if isinstance(e, Trial)], record)
        self._idle = {
            event.sha256: event.idle
            for event in earlier
            if isinstance(event, FilesWatched) and event.scorer == judge.scorer
        }
        self._file_of = functools.cache(self._read)
        self._entry_of = functools.cache(self._write)

    async def idle_files(self, patch: bytes) -> list[str]:
        """The files of the patch that its score and its checks seem to have no use for."""
        digest = hash_of(patch)
        if digest not in self._idle:
            idle = sorted(await idle_files(self.ready, self._sandbox, patch, *self._sides(patch)))
            self._idle[digest] = idle
            self._record(FilesWatched(scorer=self.trials.judge.scorer, sha256=digest, idle=idle))
        return self._idle[digest]

    async def with_unseen(self, patch: bytes, found: Measurement) -> Measurement | None:
        """Add the finalists' check on the unseen benchmark. Return None if the patch fails it."""
        judge = self.trials.judge
        if not judge.unseen:
            return found
        try:
            check = (await try_unseen(judge, patch, found.after.score, found.before.score)).check
        except NoScoreError as error:
            raise UserError(
                f"The unseen benchmark fails on the untouched repository. {error}\n",
                "Fix that, and try again.",
            ) from None
        if check.state == "failed":
            return None
        return found.model_copy(update={"checks": (*found.checks, check)})

    def changes_in(self, patch: bytes, source: int = 0) -> list[Change]:
        """Those in files that `idle_files` has found are marked."""
        return split(source, *self._sides(patch), self._idle.get(hash_of(patch), ()))

    def patch_of(self, edits: Edits) -> bytes:
        after = {}
        for name, own in itertools.groupby(sorted(edits), key=lambda edit: edit.file):
            after[name] = self._entry_of(edited(self._file_of(self.store.starting.get(name)), own))
        return self.store.patch(self.store.at_start(after), after)

    def without(self, patch: bytes, names: list[str]) -> bytes:
        start = self.store.at_start(self.store.touched_by(patch))
        after = {**self.store.patched(start, patch), **self.store.at_start(names)}
        return self.store.patch(start, after)

    def _sides(self, patch: bytes) -> tuple[Contents, Contents]:
        start = self.store.at_start(self.store.touched_by(patch))
        before = {name: self._file_of(entry) for name, entry in start.items()}
        after = {name: self._file_of(e) for name, e in self.store.patched(start, patch).items()}
        return before, after

    def _read(self, entry: Entry | None) -> File | None:
        return File(entry.mode, self.store.content(entry)) if entry else None

    def _write(self, file: File | None) -> Entry | None:
        return self.store.add(file.mode, file.content) if file else None


@contextlib.contextmanager
def patch_bench(
    folder: RunFolder, ready: ReadyRepository, baseline: Baseline, record: Record
) -> Iterator[PatchBench]:
    with scratch_store(ready.snapshot) as store:
        yield PatchBench(folder, ready, baseline, store, record)


def ready_as_raced(folder: RunFolder, state: RunState) -> ReadyRepository:
    """The repository as it was when the race began. It blocks, perhaps for minutes."""
    if not (state.paths.task_copy and folder.task_copy.is_dir()):
        raise UserError("This run has no copy of the repository.", "Try `teamrace export --best`.")
    copy = restore_snapshot(folder.task_copy, state.paths.task_copy.name)
    ready = make_ready(stored_task(state.config), confined=state.config.sandbox, copy=copy)
    assert isinstance(ready, ReadyRepository)
    return ready
