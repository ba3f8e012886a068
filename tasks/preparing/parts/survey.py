"""Work out a repository's parts, before its first race."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from teamrace.tasks.definition.parts import Parts
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.preparing.additions import Additions
from teamrace.tasks.preparing.blocking import wait_for
from teamrace.tasks.preparing.parts import conventions, unseen_files
from teamrace.tasks.preparing.parts.answers import Asking, settle_doubts
from teamrace.tasks.preparing.parts.division import divide
from teamrace.tasks.preparing.parts.mentions import Sources
from teamrace.tasks.preparing.parts.named_files import Command, read_command
from teamrace.tasks.preparing.parts.trial import Step, Trial, try_commands
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.refusals import explain_failure
from teamrace.tasks.preparing.snapshot_git import require_matches
from teamrace.tasks.preparing.task_copies import Tell, pathspec_of
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.scratch import scratch
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.supervised import CommandResult

_BUILD, _CHECK, _SCORE, _UNSEEN = "build", "check", "scoring command", "unseen benchmark"


def survey_parts(
    ready: ReadyTask, task: Repository, asking: Asking, tell: Tell
) -> tuple[Parts, CommandResult | None]:
    """Return the parts, and the scoring command's result if it was run and succeeded.

    `ready` has the whole repository in its snapshot. It blocks while the commands run once.
    """
    snapshot = Snapshot(ready.folder)
    sources = Sources(snapshot.tree, snapshot.git.records("ls-files", "-z"))
    choice = task.choice
    edited = _edited(task, snapshot, sources) if choice.edit else None
    if edited and not choice.unseen:
        return edited, None

    tell("Watching which files the commands open.")
    outside = unseen_files.files_outside(task, ready.sandbox()) if choice.unseen else []
    ignored = unseen_files.ignored_files(task, snapshot) if choice.unseen else []
    with scratch() as aside:
        unseen_files.keep_aside({name: task.folder / name for name in ignored}, aside)
        trial = _try(ready, task, sources, aside, outside)
    if trial.fault and choice.unseen:  # Otherwise the baseline fails too, and says why.
        raise UserError(f"{trial.fault}\n", explain_failure(ready, trial.fault))
    scored = trial.results.get(_SCORE)
    check = trial.uses[_CHECK]
    score = trial.uses[_SCORE]
    own: set[str] = set()
    if choice.unseen:
        others = [trial.uses[_BUILD], score]
        own = unseen_files.own_files(
            _with_brought(sources, ready), trial.uses[_UNSEEN], check, others, snapshot.protected
        )
    unseen = (*sorted([*own, *ignored]), *map(str, outside))
    if edited:
        exposed = tuple(name for name in edited.exposed if name not in own)
        return edited.model_copy(update={"unseen": unseen, "exposed": exposed}), scored

    seen = Sources(snapshot.tree, sources.files - own)
    division, answers = settle_doubts(
        task, lambda answers: divide(seen, check, score, snapshot.protected, answers), asking
    )
    patterns = [*conventions.BENCHMARK_FILES, *_runner_settings(check.command, score.command)]
    found = division.measure.difference(snapshot.protected)
    released = sorted(filter(conventions.is_benchmark, seen.files - division.measure))
    fence = [
        *conventions.pathspecs(patterns),
        *_literally([name for name in found if not conventions.is_benchmark(name)], seen.files),
        *(f":(exclude,literal){name}" for name in released),
    ]
    parts = Parts(
        fence=tuple(fence),
        unseen=unseen,
        answers=answers,
        guesses={doubt.file: doubt.is_measure for doubt in division.doubts},
        exposed=tuple(sorted(division.exposed)),
    )
    return parts, scored


def _edited(task: Repository, snapshot: Snapshot, sources: Sources) -> Parts:
    """With --edit, all else is protected."""
    specs = [pathspec_of(task.folder, name, "--edit") for name in task.choice.edit]
    require_matches(snapshot, specs, "--edit")
    files: set[str] = set()
    for name, spec in zip(task.choice.edit, specs, strict=True):
        matched = snapshot.git.records("ls-files", "-z", "--", spec)
        if not (free := set(matched).difference(snapshot.protected)):
            raise UserError(
                f"All of --edit {name} is named by --protect, or ignored by git.",
                "Name files that a patch can hold, and do not protect them too.",
            )
        files |= free
    exposed = (n for n in files if conventions.is_test(n) or conventions.is_benchmark(n))
    named = read_command(task.scoring_command, sources).named & sources.code & files
    fence = (".", *(f":(exclude){spec}" for spec in specs))
    return Parts(fence=fence, exposed=tuple(sorted({*exposed, *named})))


def _try(
    ready: ReadyTask, task: Repository, sources: Sources, aside: Path, outside: list[Path]
) -> Trial:
    """`aside` and `outside` hold what the unseen benchmark needs beyond a copy."""
    choice = task.choice
    sandbox = ready.sandbox()
    texts = {_BUILD: task.build, _CHECK: choice.all_checks, _SCORE: task.scoring_command}
    steps = {key: Step(text, read_command(text, sources), sandbox) for key, text in texts.items()}
    if choice.unseen:
        text = unseen_files.command_in_a_copy(task)
        whole = f"{unseen_files.putting_back(aside)} && {text}"
        wider = sandbox.reading([aside, *outside], ready.grants.secrets)
        steps[_UNSEEN] = Step(whole, read_command(text, _with_brought(sources, ready)), wider)
    return wait_for(try_commands(ready, sources, steps))


def _with_brought(sources: Sources, ready: ReadyTask) -> Sources:
    """A check that opens every file has had the unseen benchmark's ignored ones brought along."""
    brought = Additions.of(Snapshot(ready.folder)).brought
    return Sources(sources.root, sources.files.union(brought))


def _runner_settings(*commands: Command) -> list[str]:
    """vitest also takes its settings from vite's file."""
    uses_vitest = any(os.path.basename(w) == "vitest" for each in commands for w in each.words)
    return [*conventions.RUNNER_SETTINGS, *(["vite.config.*"] if uses_vitest else [])]


def _literally(names: Collection[str], files: Iterable[str]) -> list[str]:
    """A folder that holds nothing else is protected whole, so no file can be added to it."""
    inside = Counter(folder for name in names for folder in PurePosixPath(name).parents[:-1])
    whole = Counter(folder for name in files for folder in PurePosixPath(name).parents[:-1])
    places = set()
    for name in names:
        folders = reversed(PurePosixPath(name).parents[:-1])
        places.add(next((str(each) for each in folders if inside[each] == whole[each]), name))
    return [f":(literal){place}" for place in sorted(places)]
