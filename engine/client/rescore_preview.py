"""Show what scoring a run's submissions again would change, and make those scores count."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from teamrace.engine.bus.commands import Command
from teamrace.engine.client.control import command_run
from teamrace.engine.record import events
from teamrace.engine.record.fold import fold
from teamrace.engine.record.log import Query
from teamrace.engine.record.recorder import stamped
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.run.grading import grade
from teamrace.engine.run.rescoring import (
    facts_now,
    judge_all_again,
    ready_task,
    refuse_new_failures,
    replacement,
)
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.threads import in_thread
from teamrace.verifiers.common.errors import UserError


@dataclass(frozen=True)
class Rescored:
    before: events.VerdictGiven | None
    now: events.VerdictGiven

    def as_json(self) -> dict[str, object]:
        fields = {"outcome", "score", "feedback"}
        return self.now.model_dump(include={"team", "agent", "submission"}) | {
            "before": self.before and self.before.model_dump(include=fields),
            "now": self.now.model_dump(include=fields),
            "changed": self.has_changed,
        }

    @property
    def has_changed(self) -> bool:
        before, now = self.before, self.now
        return not before or (before.outcome, before.score) != (now.outcome, now.score)


async def preview(
    folder: RunFolder, task: str | None = None, *, trust: bool = False
) -> AsyncIterator[Rescored]:
    """Judge every submission with the task as it is now, beside its original verdict."""
    state = folder.state()
    facts, judge = await _judge_now(folder, state, task, trust)
    found = await in_thread(lambda: folder.find_events(Query(types=["verdict"])))
    originals = {
        (event.team, event.submission): event
        for event in found
        if isinstance(event, events.VerdictGiven) and event.stage in ("live", "confirm")
    }
    async for now in judge_all_again(folder, state, judge, facts):
        yield Rescored(originals.get((now.team, now.submission)), now)


async def adopt(
    folder: RunFolder,
    verdicts: list[events.VerdictGiven],
    task: str | None = None,
    *,
    trust: bool = False,
) -> None:
    """Make a preview's scores the ones that count. A live engine works them out itself."""
    if folder.engine_alive():
        refuse_new_failures(folder.state(), verdicts)
        await command_run(folder, Command(command="rescore"))
        return
    with open(folder.lock()):
        state = folder.state()
        if len(verdicts) != len(folder.find_events(Query(types=["submission"]))):
            raise UserError("The run has had more submissions meanwhile.", "Score them again.")
        facts, judge = await _judge_now(folder, state, task, trust)

        async def emit(*batch: events.AnyEvent) -> None:
            folder.amend(batch)
            for event in stamped(batch, state.seq, state.raced):
                fold(state, event)

        await emit(*replacement(state, verdicts, facts))
        if state.status == "finished":
            try:
                await grade(folder, state, judge, emit)
            except UserError as error:
                await emit(events.RunEnded(status="failed", reason=str(error)))
                raise


async def _judge_now(
    folder: RunFolder, state: RunState, task: str | None, trust: bool
) -> tuple[events.TaskFacts, Judge]:
    """`task` is the task's new place, if it has moved."""
    changes = {"task": task or state.config.task, "trust": trust}
    state.config = state.config.model_copy(update=changes)
    ready = await in_thread(lambda: ready_task(state))
    facts = await facts_now(folder, state, ready)
    return facts, Judge.of(ready, ready.sandbox([folder.path]), facts.baseline, len(state.teams))
