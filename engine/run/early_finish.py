"""Finish a run before its budget is spent: at its target, or when no new best has come for long."""

import asyncio
from collections.abc import Callable
from typing import Literal

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.target import target_score
from teamrace.engine.record.events import TaskFacts
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.monitors import TICK_SECONDS
from teamrace.tasks.definition.manifest import beats
from teamrace.verifiers.common.errors import UserError

EarlyFinish = Literal["target", "patience"]


def has_reached_target(state: RunState) -> bool:
    """Only a best counts, so a score that still awaits its comparison does not.

    Nor does a patch that the review accuses.
    """
    if not (state.config.target and state.best) or state.board.is_accused(state.best):
        return False
    wanted = target_score(state.config.target, state.task.goal, state.baseline_score)
    return wanted is not None and not beats(state.task.goal, wanted, state.best.score)


async def until_early_finish(recorder: Recorder) -> EarlyFinish:
    """Patience starts anew when a run is resumed, so that it does not finish again at once."""
    state = recorder.state
    began = recorder.clock.read()
    while not has_reached_target(state):
        last_best = state.history[-1].time if state.history else 0
        waited = recorder.clock.read() - max(began, last_best)
        if state.config.patience and waited >= state.config.patience:
            return "patience"
        await asyncio.sleep(TICK_SECONDS)
    return "target"


def require_possible_finish(
    config: RunConfig, task: TaskFacts, name_of: Callable[[str], str] = str
) -> None:
    """Refuse a target, a patience or rounds that could not do their job on this task."""
    if config.most_rounds > 1 and task.graded_at_deadline:
        raise UserError(
            f"{task.name} is graded at the deadline, so it has no best to start a round from.",
            f"Leave out the {name_of('rounds')}.",
        )
    if (config.target or config.patience) and task.graded_at_deadline:
        raise UserError(
            f"{task.name} is graded at the deadline, so it has no best until then.",
            f"Leave out the {name_of('target' if config.target else 'patience')}.",
        )
    if not config.target:
        return
    wanted = target_score(config.target, task.goal, task.baseline.score)
    if wanted is None:
        raise UserError(
            f"A gain of {config.target} needs a starting score above zero, and this task has none.",
            f"Give the {name_of('target')} as a score.",
        )
    start = task.head_start.score if task.head_start else task.baseline.score
    if start is not None and not beats(task.goal, wanted, start):
        better = "higher" if task.goal == "max" else "lower"
        raise UserError(
            f"The race starts at {start:.6g}, so the target of {config.target} is already met.",
            f"Give a {name_of('target')} that needs a {better} score.",
        )
