"""The part of a run's settings that says what the task is."""

from typing import Annotated

from pydantic import AfterValidator

from teamrace.tasks.definition.draft_order import DraftOrder
from teamrace.tasks.definition.manifest import Needs, Value, Words
from teamrace.tasks.definition.parts import Parts
from teamrace.verifiers.common.setting import IN_TURN, PAIRS, Setting, in_turn
from teamrace.verifiers.same_work.value_limits import as_requirements


class TaskChoice(Needs):
    task: Annotated[
        str,
        Setting(
            "task",
            "A built-in name, a task folder or a git repository.",
            "TASK",
            flag="",
            label="Task",
        ),
    ]
    params: Annotated[
        dict[str, Value],
        PAIRS,
        Setting(
            "task",
            "Set one of the task's parameters.",
            "NAME=VALUE",
            flag="--param",
            many=True,
            label="Parameters",
            hint="NAME=VALUE …",
        ),
    ] = {}

    trust: Annotated[
        bool, Setting("task", "Allow what the task asks for outside the sandbox, with no question.")
    ] = False
    allowed: list[str] = []
    """What a run's task was allowed when the run started. It is no setting of its own."""
    drafting: DraftOrder | None = None
    """What the run is to write, if it is no race. It is no setting of its own."""

    # These make a task of a git repository.
    goal: Annotated[
        str | None,
        Setting(
            "task",
            "Repository: what agents are to do.",
            "TEXT",
            label="Goal",
            hint="what to improve",
        ),
    ] = None
    check: Annotated[
        str | None,
        IN_TURN,
        Setting(
            "task",
            "Repository: it must pass first.",
            "COMMAND",
            many=True,
            label="Check",
            hint="must pass first",
        ),
    ] = None
    build: Annotated[
        str | None,
        IN_TURN,
        Setting(
            "task",
            "Repository: an untimed step before each check.",
            "COMMAND",
            many=True,
            label="Build",
            hint="untimed, before the check",
        ),
    ] = None
    score: Annotated[
        str | None,
        Setting(
            "task",
            "Repository: it prints the score.",
            "COMMAND",
            label="Score",
            hint="prints the score",
        ),
    ] = None
    time_command: Annotated[
        str | None,
        Setting(
            "task",
            "Repository: the score is its time.",
            "COMMAND",
            label="Timed command",
            hint="in place of Score",
        ),
    ] = None
    unseen: Annotated[
        str | None,
        Setting(
            "task",
            "Repository: a second benchmark, which agents never see. A gain must hold there.",
            "COMMAND",
            label="Unseen",
            hint="a second benchmark",
        ),
    ] = None
    minimize: Annotated[
        bool, Setting("task", "Repository: a lower score is better.", label="Better is")
    ] = False
    maximize: Annotated[
        bool, Setting("task", "Repository: a higher score is better, even if it is a time.")
    ] = False
    same: Annotated[
        Words,
        Setting(
            "task",
            "Repository: it must print what it printed on the baseline.",
            "COMMAND",
            many=True,
            label="Same output",
            hint="a command whose output must not change",
        ),
    ] = []
    require: Annotated[
        Words,
        AfterValidator(as_requirements),
        Setting(
            "task",
            'Repository: a limit on another value, as in "peak_memory_mb <= 2x".',
            "LIMIT",
            many=True,
            label="Require",
            hint="peak_memory_mb <= 2x, …",
        ),
    ] = []
    protect: Annotated[
        Words,
        Setting(
            "task",
            "Repository: files that no patch may change.",
            "PATH",
            many=True,
            label="Protect",
            hint="besides tests and benchmarks",
        ),
    ] = []
    edit: Annotated[
        Words,
        Setting(
            "task",
            "Repository: agents may change only these, even if they would be protected.",
            "PATH",
            many=True,
            label="Edit only",
            hint="PATH …",
        ),
    ] = []
    protect_tests: Annotated[
        bool,
        Setting(
            "task",
            "Repository: protect test files, as by default.",
            flag="--protect-tests/--no-protect-tests",
        ),
    ] = True
    parts: Parts | None = None
    """How a run's repository was divided when the run started. It is no setting of its own."""

    @property
    def commands(self) -> list[str]:
        """A repository's build, check, --same and scoring commands, as far as they are given."""
        return [*filter(None, [self.build, self.check, *self.same, self.score, self.time_command])]

    @property
    def all_checks(self) -> str | None:
        """The check and the --same commands as one. What any of them needs is needed alike."""
        joined: str | None = in_turn([*filter(None, [self.check, *self.same])])
        return joined

    @property
    def lacks_score(self) -> bool:
        """Whether it names a repository, and no way to score that."""
        return self.is_repository and not (self.score or self.time_command)

    @property
    def is_repository(self) -> bool:
        about_files = self.protect or self.edit or self.unseen
        return bool(self.commands or self.goal or self.minimize or self.require or about_files)
