"""Make a task of either kind ready."""

from pathlib import Path

from teamrace.tasks.definition.task import Repository, Task
from teamrace.tasks.preparing.consent import require_consent
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.ready_folder import prepare_folder
from teamrace.tasks.preparing.ready_repository import prepare_repository
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.verifiers.common.errors import UserError


def make_ready(
    task: Task,
    *,
    confined: bool = True,
    tell: Tell = lambda text: None,
    copy: Path | None = None,
    asking: Asking | None = None,
) -> ReadyTask:
    """Install and set up, which is slow once. `copy` is a repository's snapshot to use again.

    Every use of a task comes through here, so this is where one that was not allowed is refused.
    """
    require_consent(task, confined=confined)
    if isinstance(task, Repository):
        if task.choice.lacks_score:
            raise UserError(
                "A repository needs one way to score it, and none is saved for this goal.",
                "Give a command that prints the score (--score), or one to time (--time-command). "
                "Or start a race with only a goal, and teamrace looks for one.",
            )
        return prepare_repository(task, copy, asking or Asking(), confined=confined, tell=tell)
    return prepare_folder(task, confined=confined, tell=tell)
