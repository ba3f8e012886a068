"""The one table of what can be drafted."""

from collections.abc import Callable
from pathlib import Path

from teamrace.tasks.definition.draft_order import DraftKind
from teamrace.tasks.definition.task import DraftTask, Task
from teamrace.tasks.drafting.benchmark_draft import prepare_benchmark
from teamrace.tasks.drafting.problem_draft import prepare_problem
from teamrace.tasks.drafting.ready_draft import ReadyDraft
from teamrace.tasks.preparing.parts.answers import Asking
from teamrace.tasks.preparing.ready import make_ready
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.tasks.preparing.task_copies import Tell
from teamrace.verifiers.common.errors import UserError

_KINDS: dict[DraftKind, Callable[[DraftTask, Tell], ReadyDraft]] = {
    "problem": prepare_problem,
    "benchmark": prepare_benchmark,
}


def ready_for_agents(
    task: Task,
    *,
    confined: bool,
    tell: Tell = lambda text: None,
    copy: Path | None = None,
    asking: Asking | None = None,
) -> ReadyTask:
    """Do what `make_ready` does, for a draft too. A draft's check itself needs `make_ready`."""
    if not isinstance(task, DraftTask):
        return make_ready(task, confined=confined, tell=tell, copy=copy, asking=asking)
    if not confined:
        raise UserError("A draft is a model's code.", "It runs only in the sandbox.")
    return _KINDS[task.order.kind](task, tell)
