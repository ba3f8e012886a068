"""The format of `task.toml`."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from teamrace.verifiers.common.errors import UserError, suggest
from teamrace.verifiers.common.setting import IN_TURN, PAIRS, Setting
from teamrace.verifiers.common.toml_file import ANY_CASE, ONE_OR_MORE
from teamrace.verifiers.sandbox.limits import MIB, Limits

Goal = Literal["max", "min"]
Value = bool | int | float | str
Words = Annotated[list[str], ONE_OR_MORE]
Kind = Literal["json", "file", "program", "function", "folder", "patch"]

_FILES = {
    "json": "answer.json",
    "file": "answer.txt",
    "program": "program.py",
    "function": "solution.py",
}


def beats(goal: Goal, score: float, other: float | None) -> bool:
    """Whether `score` is strictly better, so that a tie stays with whoever was first."""
    return other is None or (score > other if goal == "max" else score < other)


def sign_of(goal: Goal) -> int:
    """A score times this is better when it is higher."""
    return 1 if goal == "max" else -1


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Param(_Table):
    """A parameter has the type of its default."""

    default: Value
    min: float = -math.inf
    max: float = math.inf

    def parse(self, name: str, given: Value) -> Value:
        text = str(given).strip()
        cause = f"The parameter {name} cannot be {text or 'empty'}."
        if isinstance(self.default, str):
            return str(given)
        if isinstance(self.default, bool):
            if text.lower() not in ("true", "false"):
                raise UserError(cause, "It must be true or false.")
            return text.lower() == "true"
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        bounds = f" from {self.min:g}" if self.min > -math.inf else ""
        bounds += f" up to {self.max:g}" if self.max < math.inf else ""
        try:
            number = type(self.default)(text)
            if math.isfinite(number) and self.min <= number <= self.max:
                return number
        except (ValueError, OverflowError):
            pass
        raise UserError(cause, f"It must be {kind}{bounds}.")


def _bare_default(value: Any) -> Any:
    return value if isinstance(value, dict | Param) else {"default": value}


def _short_goal(value: Any) -> Any:
    word = str(value).strip().lower()
    return word[:3] if re.fullmatch("(max|min)(imi[sz]e|imum)?", word) else value


class BestKnown(_Table):
    score: FiniteFloat
    source: str
    params: dict[str, Value] = {}


class Needs(_Table):
    """What a task's commands need of the machine. A run's settings can add to it."""

    packages: Annotated[
        Words,
        Setting(
            "task",
            "Install it for commands.",
            "NAME",
            flag="--package",
            many=True,
            label="Packages",
            hint="for pip",
        ),
    ] = []
    setup: Annotated[
        str | None,
        IN_TURN,
        Setting(
            "task",
            "Run once in a copy, as you.",
            "COMMAND",
            many=True,
            label="Set-up",
            hint="runs once",
        ),
    ] = None
    read_only: Annotated[
        Words,
        Setting(
            "task", "Commands may read it.", "PATH", many=True, label="Read-only", hint="PATH …"
        ),
    ] = []
    env: Annotated[
        Words,
        Setting(
            "task",
            "Commands get this variable.",
            "NAME[=VALUE]",
            many=True,
            label="Variables",
            hint="NAME or NAME=VALUE",
        ),
    ] = []
    gpu: Annotated[bool, Setting("task", "Commands may use the GPU.", label="GPU")] = False
    limits: Annotated[
        Limits,
        PAIRS,
        Setting(
            "task",
            "Change a command's limit, such as seconds.",
            "NAME=VALUE",
            flag="--limit",
            many=True,
        ),
    ] = Limits()
    metric: Annotated[
        str | None,
        Setting(
            "task",
            "Which printed value or benchmark is the score.",
            "NAME",
            label="Metric",
            hint="if several are printed",
        ),
    ] = None
    timed: Annotated[
        bool | None,
        Setting(
            "task",
            "Score one at a time. By default, if the score varies.",
            flag="--timed/--not-timed",
        ),
    ] = None


class Manifest(Needs):
    summary: str = ""
    goal: Annotated[Goal, BeforeValidator(_short_goal)]
    floor: FiniteFloat
    """The score of a team with no valid answer."""
    answer: Annotated[Kind, ANY_CASE] = "json"
    file: str | None = None
    run: str | None = None
    score: str | None = None
    data_only: bool = False
    trusts_answer: bool = False
    """Whether the score rests on something that the answer reports, such as its own timing."""
    max_answer_mb: Annotated[int, Field(ge=1, le=64)] | None = None
    module: str | None = None
    """The file in `input/` whose functions the scorer calls, if not the answer's own."""
    unseen: bool = False
    graded_at_deadline: bool = False
    include: str | None = None
    requires: Words = []
    toolchain: str | None = None
    install: str | None = None
    params: dict[str, Annotated[Param, BeforeValidator(_bare_default)]] = {}
    best_known: list[BestKnown] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.file is not None and not re.fullmatch(r"\w[\w.+-]*", self.file):
            raise ValueError(f'file must be a plain name such as "main.c", not "{self.file}"')
        if self.run and self.answer not in ("program", "folder"):
            raise ValueError('run needs answer = "program" or "folder"')
        if self.answer == "program" and not self.run and not str(self.file_name).endswith(".py"):
            raise ValueError(f"{self.file} is not Python, so set run to the command that runs it")
        if self.module and self.answer != "function":
            raise ValueError('module needs answer = "function"')
        if self.score and (self.answer == "function" or self.unseen or self.graded_at_deadline):
            raise ValueError("A function, unseen and graded_at_deadline each need a score.py")
        if self.metric and not (self.score or self.answer == "patch"):
            raise ValueError("metric names a value that a score command prints, so it needs one")
        return self

    def params_with(self, given: Mapping[str, Value], task: str) -> dict[str, Value]:
        """Every parameter's value: the one that is given, or else its default."""
        params = {name: param.default for name, param in self.params.items()}
        for name, value in given.items():
            if name not in params:
                raise UserError(f"{task} has no parameter {name}.", suggest(name, params))
            params[name] = self.params[name].parse(name, value)
        return params

    @property
    def file_name(self) -> str | None:
        """None if the answer is a whole folder."""
        return self.file or _FILES[self.answer] if self.answer in _FILES else None

    @property
    def suffix(self) -> str:
        return {"folder": ".tar", "patch": ".patch"}.get(self.answer) or Path(
            str(self.file_name)
        ).suffix

    @property
    def run_command(self) -> str | None:
        return self.run or (f"python {self.file_name}" if self.answer == "program" else None)

    @property
    def max_answer_bytes(self) -> int:
        return (self.max_answer_mb or (1 if self.file_name else 16)) * MIB

    @property
    def less_protected(self) -> bool:
        """Whether the scorer may run the answer, which could then reach all that it can."""
        is_apart = self.answer in ("json", "function") or self.run_command or self.data_only
        return self.trusts_answer or not is_apart
