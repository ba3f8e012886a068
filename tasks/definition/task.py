"""A task as it is written down. `ready.py` makes one ready to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tasks.definition.manifest import BestKnown, Manifest, Needs, Value
from teamrace.tasks.definition.parts import Parts

Example = Literal["starter", "reference"]
Origin = Literal[
    "teamrace",
    "git",
    "OpenEvolve",
    "ShinkaEvolve",
    "SkyDiscover",
    "Frontier-CS",
    "AlgoTune",
    "CORAL",
]


@dataclass(frozen=True)
class Task:
    IS_THE_USER_S_OWN: ClassVar[bool] = False
    """Whether its commands and links are the user's. A task folder's may be a stranger's."""
    UNTOUCHED: ClassVar[bytes | None] = None
    """The answer that changes nothing, if answers are changes."""
    IS_DRAFT: ClassVar[bool] = False
    """Whether an answer only has to pass a check. The first that does ends the agent's work."""

    folder: Path
    manifest: Manifest
    text: str
    """What agents read."""
    params: dict[str, Value] = field(default_factory=dict)
    schema: dict[str, Any] | None = None
    origin: Origin = "teamrace"
    adapter: tuple[Path, dict[str, object]] | None = None
    """For a folder that is scored where it is: the scorer that calls its evaluator, and its
    arguments."""
    layout: Mapping[str, Path | str] = field(default_factory=dict)
    """For a folder that is converted: the entries of our own task folder, each as the file or
    folder to copy, or as its text."""
    beside: tuple[Path, ...] = ()
    """What it needs of its collection, outside its own folder."""
    companions: tuple[Path, ...] = ()
    """With an adapter: the modules that the initial program imports, which agents get too."""
    obstacle: str = ""
    """Why it cannot run in a sandbox on any machine, as in "needs Docker"."""
    caution: str = ""
    title: str = ""
    typed: Needs = field(default_factory=Needs)
    """What the user's own settings give it. The rest of its needs come from its files."""
    is_trusted: bool = False
    allowed: tuple[str, ...] = ()
    """The keys of the wishes that its run was allowed."""

    @property
    def name(self) -> str:
        return self.title or self.folder.name

    @property
    def best_known(self) -> BestKnown | None:
        records = self.manifest.best_known
        return next((best for best in records if best.params.items() <= self.params.items()), None)

    @property
    def starter_must_score(self) -> bool:
        """In the other formats, what agents start from may be a mere skeleton."""
        return self.origin not in ("teamrace", "Frontier-CS", "CORAL")

    def example(self, name: Example, folder: Path | None = None) -> Path | None:
        """The answer that agents start from, or the one that they may not see.

        A converted task has it only in `folder`, the copy that was made ready.
        """
        root = folder if folder and self.layout else self.folder
        path = root / ("" if self.adapter and name == "starter" else name)
        path /= self.manifest.file_name or ""
        return path if path.exists() else None

    @property
    def copied_paths(self) -> list[Path]:
        """Those that teamrace copies, following the links in them."""
        paths = [self.folder, *(path for path in self.layout.values() if isinstance(path, Path))]
        if self.manifest.include:
            paths.append(self.folder / self.manifest.include)
        return paths

    def floor_given(self, baseline: float | None) -> float:
        """Another tool's task states no floor, so the score of what agents start from sets one."""
        if baseline is None or self.origin == "teamrace":
            return self.manifest.floor
        return baseline if self.manifest.goal == "min" else min(self.manifest.floor, baseline)

    def settings(self, given: TaskChoice) -> TaskChoice:
        """The settings that a run stores, to load this task again."""
        return given


@dataclass(frozen=True, kw_only=True)
class DraftTask(Task):
    """The task of writing something for the user, such as another task."""

    IS_DRAFT: ClassVar[bool] = True

    order: DraftOrder


@dataclass(frozen=True, kw_only=True)
class Repository(Task):
    """A git repository, with a goal and the commands that score a patch."""

    IS_THE_USER_S_OWN: ClassVar[bool] = True
    UNTOUCHED: ClassVar[bytes | None] = b""

    choice: TaskChoice
    found_build: str | None = None
    """A build that teamrace worked out for the copies. It includes the user's, if there is one."""
    only_uncommitted: frozenset[str] | None = None
    """If given, a snapshot has every file but these as it was committed."""

    @property
    def build(self) -> str | None:
        return self.found_build or self.choice.build

    @property
    def scoring_command(self) -> str:
        return str(self.choice.score or self.choice.time_command)

    def with_parts(self, parts: Parts | None) -> Self:
        return replace(self, choice=self.choice.model_copy(update={"parts": parts}))

    @property
    def copied_paths(self) -> list[Path]:
        """A snapshot keeps links as links."""
        return []

    def example(self, name: Example, folder: Path | None = None) -> None:
        return None

    def floor_given(self, baseline: float | None) -> float:
        return self.manifest.floor if baseline is None else baseline

    def settings(self, given: TaskChoice) -> TaskChoice:
        """An importer may have completed those that were given."""
        return self.choice
