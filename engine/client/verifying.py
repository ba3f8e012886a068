"""Judge one answer outside any run."""

import os
from pathlib import Path
from typing import BinaryIO

from teamrace.engine.client.checkout_patch import for_snapshot
from teamrace.engine.client.moved_patch import PatchConflictError, merged_by_history
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.combining.trials import Trials
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.task import Task
from teamrace.tasks.finding.saved import with_saved
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.baseline import baseline_of, repeat
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.settling import settled
from teamrace.tasks.preparing.wishes import is_built_in
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.availability import require_sandbox
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import MachineFaultError
from teamrace.verifiers.verdict import InvalidAnswerError, Verdict, ruling


def judge_file(
    choice: TaskChoice, file: str | BinaryIO, *, sandbox: bool, prompter: Prompter
) -> tuple[Verdict, Task]:
    """`file` is a path, or a stream to read the answer from."""
    task = choose_task(without_need_of_goal(choice))
    is_folder = task.manifest.answer == "folder" and isinstance(file, str) and os.path.isdir(file)
    answer = None if is_folder else _read(file, task.manifest.max_answer_bytes + 1)
    confined = sandbox and _can_confine(task)
    prompter.obtain_consent([task], confined=confined)
    ready = make_ready(task, confined=confined, tell=prompter.tell)
    verifier = ready.verifier()
    try:
        if answer and ready.snapshot_folder:
            snapshot = Snapshot(ready.snapshot_folder)
            answer = for_snapshot(task.folder, snapshot, answer)
            if not (answer := merged_by_history(answer, task.folder, snapshot)):
                prompter.tell("The repository already has these changes.")
        if answer is None:
            answer = run_blocking(verifier.collect(Folder(Path(str(file))), "."))
        verdict = run_blocking(verifier.judge(answer))
        if answer and verdict.valid and ready.snapshot_folder:
            prompter.tell("Measuring it beside the untouched repository.")
            verdict = run_blocking(_with_gain(ready, answer, verdict))
        return verdict, task
    except (InvalidAnswerError, FileToolError, PatchConflictError) as error:
        return ruling("invalid", str(error)), task
    except MachineFaultError as error:
        return ruling("failure", str(error)), task


async def _with_gain(ready: ReadyTask, patch: bytes, verdict: Verdict) -> Verdict:
    """A patch that mends a repository with no score of its own has no gain."""

    async def repeat_baseline(ready: ReadyTask) -> list[Verdict]:
        return await repeat(ready, ready.verifier(timed=bool(ready.task.manifest.timed)), "starter")

    ready, verdicts = await settled(ready, repeat_baseline)
    if not verdicts[-1].valid:
        return verdict
    judge = Judge.of(ready, ready.sandbox(), baseline_of(verdicts, ready.task.manifest.timed))
    trial = await Trials(judge, [], lambda trial: None).ask(patch, b"", "size")
    if not (found := trial.measurement):
        return ruling("invalid", f"Measured again, it fails. {trial.fault}")
    figures = {"score": found.after.score, "baseline": found.before.score, "gain": found.gain}
    return verdict.model_copy(update=figures)


def without_need_of_goal(choice: TaskChoice) -> TaskChoice:
    """Only agents read a repository's goal, so it may be left out where none will run.

    A goal that comes with no scoring command stands for the commands that were saved for it.
    """
    needs_one = choice.is_repository and not choice.goal
    return choice.model_copy(update={"goal": "-"}) if needs_one else with_saved(choice)


def _read(file: str | BinaryIO, most: int) -> bytes:
    try:
        if not isinstance(file, str):
            return file.read(most)
        with open(file, "rb") as source:
            return source.read(most)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None


def _can_confine(task: Task) -> bool:
    """With no sandbox, only our own scorer may run, and only on JSON, which is never run."""
    try:
        run_blocking(require_sandbox())
    except UserError:
        if task.manifest.answer != "json" or not is_built_in(task):
            raise
        return False
    return True
