"""What is known of a task once it has been tried, before its race."""

from dataclasses import dataclass

from teamrace.engine.client.earlier_run import Inheritance
from teamrace.engine.record import events
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.ready_task import ReadyTask


@dataclass(frozen=True)
class CheckedTask:
    """A task that works on this machine."""

    ready: ReadyTask
    baseline: Baseline
    head_start: tuple[events.HeadStart, bytes] | None = None
    inheritance: Inheritance | None = None
    shortages: tuple[str, ...] = ()
    """Where this machine will limit the race, in words."""
    found: str = ""
    """The commands that teamrace found for a repository, and how to change them, in words."""
