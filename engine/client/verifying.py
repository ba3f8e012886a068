"""Judge one answer outside any run."""

import os
from pathlib import Path
from typing import BinaryIO

from teamrace.engine.client.checkout_patch import for_snapshot
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.task import Task
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.ready import make_ready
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
    if answer and ready.snapshot_folder:
        answer = for_snapshot(task.folder, Snapshot(ready.snapshot_folder), answer)
    try:
        if answer is None:
            answer = run_blocking(verifier.collect(Folder(Path(str(file))), "."))
        return run_blocking(verifier.judge(answer)), task
    except (InvalidAnswerError, FileToolError) as error:
        return ruling("invalid", str(error)), task
    except MachineFaultError as error:
        return ruling("failure", str(error)), task


def without_need_of_goal(choice: TaskChoice) -> TaskChoice:
    """Only agents read a repository's goal, so it may be left out where none will run."""
    needs_one = choice.is_repository and not choice.goal
    return choice.model_copy(update={"goal": "-"}) if needs_one else choice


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
