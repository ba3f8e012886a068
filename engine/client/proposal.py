"""Work out what a branch or a pull request offers: a run's result, trimmed, on today's HEAD."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamrace.engine.client.combine_run import place_of
from teamrace.engine.client.moved_patch import PatchConflictError, carried_over
from teamrace.engine.client.patch_bench import PatchBench, Record, patch_bench, ready_as_raced
from teamrace.engine.combining.authors_words import Author
from teamrace.engine.record import results
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.rescoring import stored_task
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.combine_events import Commit, LeftOut, Level, Measurement, Place
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.manifest import sign_of
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.baseline import measure_baseline
from teamrace.tasks.preparing.origin import Origin
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_repository import ReadyRepository
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import cut_middle, storable
from teamrace.verifiers.comparison import Gain
from teamrace.verifiers.git import Git
from teamrace.verifiers.name_lists import listed
from teamrace.verifiers.patch_summary import touched_files
from teamrace.verifiers.patches import Snapshot

_AS_SCORED = "--as-scored gives the patch on the race's own commit, for you to merge."


@dataclass(frozen=True)
class Proposal:
    snapshot: Snapshot
    """The files that the patches apply to."""
    commits: list[Commit]
    patches: list[bytes]
    """For each commit, the patch of it and all before it."""
    measurement: Measurement
    """Of the last patch, against the snapshot."""
    is_combined: bool = False
    left_out: list[LeftOut] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def propose(
    folder: RunFolder, state: RunState, best: Candidate, tell: Tell, *, as_scored: bool = False
) -> Proposal:
    """Unless `as_scored`, it runs the commands, so it may block for minutes."""
    proposal = _as_scored(folder, state, best)
    origin = Origin.of(proposal.snapshot)
    if as_scored or not origin:
        return proposal
    head = Git.of_user(repository_of(state)).commit_named("HEAD")
    if head and head != origin.commits[""]:
        tell(f"The repository has moved on. Checking and measuring on HEAD, {head[:12]}.")
        return _on_head(folder, state, best, proposal, origin, tell)
    if proposal.is_combined:
        return proposal
    tell("Measuring the patch without the files that it does not need.")
    ready = ready_as_raced(folder, state)
    with _recording(folder) as record, patch_bench(folder, ready, state.task.baseline, record) as b:
        return run_blocking(_measured(b, proposal, best, has_moved=False))


def repository_of(state: RunState) -> Path:
    if not state.config.is_repository:
        raise UserError("Only a run on a repository has a branch to give.", "Try --files FOLDER.")
    repository = Path(state.config.task)
    if not (repository / ".git").exists():
        raise UserError(f"{repository} is no longer a repository.", "Use --best | git apply.")
    return repository


def _as_scored(folder: RunFolder, state: RunState, best: Candidate) -> Proposal:
    """All of it comes from the log."""
    repository_of(state)
    snapshot = Snapshot(folder.task_copy)
    if combined := results.combined_event(folder, best):
        patches = [folder.answer(each.file, each.sha256) for each in combined.commits]
        checks = results.checks_of(state, best)
        measurement = combined.measurement.model_copy(update={"checks": checks})
        return Proposal(snapshot, combined.commits, patches, measurement, True, combined.left_out)
    patch = results.answer_of(folder, best)
    measurement = _recorded(state, best)
    commit = Commit(
        places=[Place(file=f.name, team=best.team, agent=best.agent) for f in touched_files(patch)],
        words=Author(folder, best).about_all(),
        file=best.file,
        sha256=best.sha256,
        gain=measurement.gain,
    )
    return Proposal(snapshot, [commit], [patch], measurement)


def _recorded(state: RunState, best: Candidate) -> Measurement:
    baseline = state.task.baseline
    start = state.baseline_score or 0
    lead = sign_of(state.task.goal) * (best.score - start)
    return Measurement(
        before=Level(
            score=start,
            low=start,
            high=start,
            memory=baseline.memory,
            values=best.values_before or baseline.values,
        ),
        after=Level(
            score=best.score,
            low=best.score,
            high=best.score,
            memory=best.memory,
            values=best.values,
        ),
        gain=best.gain or Gain(value=lead, low=lead, high=lead, is_ratio=False, pairs=0),
        varies=best.varies,
        checks=results.checks_of(state, best),
    )


def _on_head(
    folder: RunFolder,
    state: RunState,
    best: Candidate,
    proposal: Proposal,
    origin: Origin,
    tell: Tell,
) -> Proposal:
    """Of today's uncommitted work, only the files that the race began with are taken along."""
    task = stored_task(state.config)
    assert isinstance(task, Repository)
    task = replace(task, only_uncommitted=frozenset(origin.uncommitted))
    asking = Asking(settled=dict(state.config.parts.answers) if state.config.parts else {})
    ready = make_ready(task, confined=state.config.sandbox, tell=tell, asking=asking)
    assert isinstance(ready, ReadyRepository)
    try:
        last_first = reversed(proposal.patches)  # The last one has every conflict.
        patches = [carried_over(patch, proposal.snapshot, ready.snapshot) for patch in last_first]
    except PatchConflictError as error:
        raise UserError(f"The patch cannot be merged onto HEAD. {error}", _AS_SCORED) from None
    if not patches[0]:
        raise UserError("HEAD has these changes already.", "There is nothing left to export.")
    try:
        baseline = run_blocking(measure_baseline(ready))
    except UserError as error:
        raise UserError(f"HEAD cannot be measured. {error.cause}", _AS_SCORED) from None
    remark = "It is merged onto HEAD, and was checked and measured again there."
    moved = replace(proposal, snapshot=ready.snapshot, patches=patches[::-1], remarks=[remark])
    with _recording(folder) as record, patch_bench(folder, ready, baseline, record) as bench:
        return run_blocking(_measured(bench, moved, best, has_moved=True))


async def _measured(
    bench: PatchBench, proposal: Proposal, best: Candidate, *, has_moved: bool
) -> Proposal:
    if not proposal.is_combined:
        proposal = await _trimmed(bench, proposal, best)
    patch = proposal.patches[-1]
    trial = await bench.trials.ask(patch, b"", "final")
    place = "On HEAD" if has_moved else "Measured again"
    if not trial.measurement:
        fault = cut_middle(trial.fault, 2000)
        raise UserError(f"{place}, the patch is invalid. {fault}\n", _AS_SCORED)
    if trial.finding == "worse" or (has_moved and trial.finding == "same"):
        raise UserError(f"{place}, the patch gains nothing: {trial.measurement.gain}.", _AS_SCORED)
    measurement: Measurement | None = trial.measurement
    if has_moved or proposal.left_out:
        measurement = await bench.with_unseen(patch, trial.measurement)
    if not measurement:
        raise UserError(f"{place}, the patch loses its gain on the unseen benchmark.", _AS_SCORED)
    # What the finals found, such as the review, is not looked for again.
    kinds = {check.kind for check in measurement.checks}
    earlier = (check for check in proposal.measurement.checks if check.kind not in kinds)
    measurement = measurement.model_copy(update={"checks": (*measurement.checks, *earlier)})
    gains = await bench.trials.in_steps(proposal.patches, measurement.gain)
    commits = []
    first = 0
    for last, gain in gains.items():
        pairs = zip(proposal.commits, proposal.patches, [b"", *proposal.patches], strict=False)
        own = [commit for commit, after, before in list(pairs)[first : last + 1] if after != before]
        places = [place for commit in own for place in commit.places]
        commits.append(own[-1].model_copy(update={"places": places, "gain": gain}))
        first = last + 1
    patches = [proposal.patches[number] for number in gains]
    return replace(proposal, commits=commits, patches=patches, measurement=measurement)


async def _trimmed(bench: PatchBench, proposal: Proposal, best: Candidate) -> Proposal:
    """Leave out the files that seem idle: all at once, or if that costs anything, one by one."""
    (whole,) = proposal.patches

    async def can_spare(names: list[str]) -> bool:
        trial = await bench.trials.ask(bench.without(whole, names), whole, "size")
        return trial.finding in ("same", "better")

    spared = await bench.idle_files(whole)
    if spared and not await can_spare(spared):
        idle = spared
        spared = []
        for name in idle:
            if await can_spare([*spared, name]):
                spared.append(name)
    patch = bench.without(whole, spared) if spared else whole
    places = [place_of(change, best) for change in bench.changes_in(patch)]
    left_out = [
        LeftOut(place=Place(file=storable(name), team=best.team, agent=best.agent), why="idle")
        for name in spared
    ]
    remarks = list(proposal.remarks)
    if spared:
        remarks.append(f"Left out, as the score and the checks do not need them: {listed(spared)}.")
    commit = proposal.commits[0].model_copy(update={"places": places})
    return replace(proposal, commits=[commit], patches=[patch], left_out=left_out, remarks=remarks)


@contextlib.contextmanager
def _recording(folder: RunFolder) -> Iterator[Record]:
    """Measurements go in the log, so that a branch and its description give the same figures.

    The log of a live run, or of one that is not the user's, is left alone.
    """
    try:
        lock = None if folder.engine_alive() else folder.lock()
    except OSError:
        lock = None
    if lock is None:
        yield lambda event: None
        return
    with open(lock):
        yield lambda event: folder.amend([event])
