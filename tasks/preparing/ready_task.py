"""A task with its packages installed and its set-up done, ready for agents and answers.

This is the interface. `ready_folder.py` and `ready_repository.py` implement it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.wishes import refuse_credentials
from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.app_folders import benchmarks_folder, runs_folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.machine_pool import Pool
from teamrace.verifiers.sandbox.resources import cpus_for_timing
from teamrace.verifiers.sandbox.runner import Grants, Sandbox
from teamrace.verifiers.verifier import Verifier

SLOWEST = 10
"""A timing is cut at this many times the baseline's length, plus a few seconds of grace."""


@dataclass(frozen=True)
class ReadyTask(ABC):
    STARTING_POINT: ClassVar[str]
    """What agents start from, as a user is told of it."""
    GRACE_SECONDS: ClassVar[float]

    task: Task
    folder: Path
    """The task's own, or its copy in the cache."""
    grants: Grants
    confined: bool
    tools: tuple[str, ...] = ()
    """The user's own toolchains and caches that commands may read, in words."""

    def __post_init__(self) -> None:
        refuse_credentials(self.task, [*self.grants.readable, *self.grants.tools])

    @abstractmethod
    async def fill(self, folder: Path, sandbox: Sandbox) -> None:
        """Put what agents start from in a new folder."""

    @abstractmethod
    def _verifier(self, sandbox: Sandbox, baseline: Baseline, *, timed: bool) -> Verifier: ...

    @property
    @abstractmethod
    def copy_bytes(self) -> int:
        """The size of an agent's folder at the start."""

    @property
    @abstractmethod
    def secrets(self) -> list[str]:
        """The names of the files that were left out of its copy."""

    @property
    def snapshot_folder(self) -> Path | None:
        """The copy that answers are patches to. A run keeps it, since the original moves on."""
        return None

    @property
    def holds_clock(self) -> bool:
        """Whether the score is the time that teamrace itself measures."""
        return False

    @property
    def protected_names(self) -> list[str]:
        """The files that agents may not change, for a reader."""
        return []

    @property
    def unseen_names(self) -> tuple[str, ...]:
        """The files that only a repository's unseen benchmark gets."""
        return ()

    @property
    def empty_answers(self) -> dict[str, bytes]:
        """Answers that ought to be invalid, each by its description."""
        return {}

    def notes(self) -> list[str]:
        """What a user is told of the agents' copies before a race."""
        return []

    def cautions(self) -> list[str]:
        """The ways in which an agent could win without doing the work."""
        return []

    async def prove_right_code(self, baseline: Baseline) -> Check | None:
        """Raises a UserError if the commands would score other code than an agent's."""
        return None

    async def profile(self, baseline: Baseline) -> str:
        """Where the baseline's time goes, as a few lines for agents. It may be empty."""
        return ""

    def ignored_part(self, name: str) -> Path | None:
        """The first part of that path that copies lack because git ignores it."""
        return None

    @property
    def packages(self) -> tuple[str, ...]:
        """Empty if `python` is that of the user's own environment."""
        own = any((path / "python").exists() for path in self.grants.programs)
        return () if own else self.grants.python.packages

    @property
    def timing_cpus(self) -> list[int]:
        """The cores that a timing gets to itself. With none, all other work is held instead."""
        manifest = self.task.manifest
        return [] if manifest.gpu else cpus_for_timing(manifest.limits.cores)

    def sandbox(self, hidden: Iterable[Path] = (), pool: Pool | None = None) -> Sandbox:
        """Its commands draw on `pool`. By default it gets one of its own."""
        twins = benchmarks_folder().glob("*/unseen")
        hidden = [self.task.folder, self.folder, runs_folder(), *twins, *hidden]
        pool = pool or Pool(timing_cpus=self.timing_cpus)
        return Sandbox(confined=self.confined, hidden=hidden, grants=self.grants, pool=pool)

    def verifier(
        self,
        sandbox: Sandbox | None = None,
        *,
        timed: bool = False,
        baseline: Baseline | None = None,
    ) -> Verifier:
        """With a `baseline`, printed scores are held against it, and a timing is cut if slow."""
        sandbox = (sandbox or self.sandbox()).for_work("verdict")
        return self._verifier(sandbox, baseline or Baseline(), timed=timed)

    def unseen_verifier(self, sandbox: Sandbox, *, timed: bool) -> Verifier | None:
        """The verifier of a repository's unseen benchmark, if it has one."""
        return None

    def _limits_for_timing(self, baseline: Baseline) -> Limits:
        """A score that only varies is no timing, and a better answer may take far longer."""
        limits = self.task.manifest.limits
        if not (self.task.manifest.timed and baseline.seconds):
            return limits
        seconds = min(limits.seconds, round(SLOWEST * baseline.seconds + self.GRACE_SECONDS, 1))
        return limits.model_copy(update={"seconds": seconds})
