"""Ask once for what tasks want outside the sandbox, and remember the answer."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from teamrace.tasks.definition.task import Task
from teamrace.tasks.preparing.toolchain import lacking
from teamrace.tasks.preparing.wishes import Kind, Wish, wishes_of
from teamrace.verifiers.common.app_folders import settings_folder
from teamrace.verifiers.common.errors import UserError

_WORDS: dict[Kind, str] = {
    "path": "Read {}",
    "tool": "Use your own {}",
    "variable": "Get the value of your variable {}",
    "gpu": "Use the GPU",
    "toolchain": "Run this as you, outside the sandbox: {}",
    "setup": "Run this set-up as you, since the sandbox is off: {}",
    "package": "Install this package as you, since the sandbox is off: {}",
}
_READING: set[Kind] = {"path", "tool", "variable"}
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Question:
    wanted: Mapping[Wish, list[Task]]
    """Each wish that has not been allowed, with the tasks that have it."""

    @property
    def text(self) -> str:
        names = list({t.folder: t.name for tasks in self.wanted.values() for t in tasks}.values())
        who = (
            f"The task {_visible(names[0])} asks" if len(names) == 1 else f"{len(names)} tasks ask"
        )
        lines = [f"{who} to:"]
        for wish, tasks in self.wanted.items():
            line = in_words(wish)
            lines.append(f"  - {line}" if len(names) == 1 else f"  - {line} ({_named(tasks)})")
        if any(wish.kind in _READING for wish in self.wanted):
            lines.append("What a task can read can reach its author and the model's server.")
        return "\n".join(lines)

    @property
    def lasting(self) -> str:
        """What a yes will hold for."""
        scopes = {_scope(task): task for tasks in self.wanted.values() for task in tasks}
        checkouts = [_visible(str(path)) for path, task in scopes.items() if path != task.folder]
        others = f", for every task in {', '.join(checkouts)}" if checkouts else ""
        return f"A yes is remembered{others}. Anything new is asked for again."

    def remember_yes(self) -> None:
        folder = _answers_folder()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for wish, tasks in self.wanted.items():
                for task in tasks:
                    note = f"{_visible(str(_scope(task)))}\n{_visible(wish.key)}\n"
                    _answer_file(task, wish).write_text(note, encoding="utf-8")
        except OSError as error:
            raise UserError(
                f"The answer cannot be kept in {folder}: {error.strerror}.",
                "Check that folder, or pass --trust.",
            ) from None


class NotAllowedError(UserError):
    """A task wants something that the user has not agreed to."""

    def __init__(self, question: Question) -> None:
        super().__init__(
            f"{question.text}\nThat has not been allowed.",
            "To allow it, pass --trust (in Python, trust=True).",
        )
        self.question = question


def in_words(wish: Wish) -> str:
    return _WORDS[wish.kind].format(_visible(wish.subject))


def question_about(tasks: Iterable[Task], *, confined: bool) -> Question | None:
    """One question for all of them. A task that cannot run here is not worth asking about."""
    wanted: dict[Wish, list[Task]] = {}
    for task in tasks:
        for wish in [] if lacking(task) else wishes_of(task, confined=confined):
            if not _is_allowed(task, wish):
                wanted.setdefault(wish, []).append(task)
    return Question(wanted) if wanted else None


def require_consent(task: Task, *, confined: bool) -> None:
    if question := question_about([task], confined=confined):
        raise NotAllowedError(question)


def as_stored(task: Task, *, confined: bool) -> dict[str, object]:
    """The settings with which a run keeps what its task has now, and gives it nothing later."""
    return {"trust": False, "allowed": [w.key for w in wishes_of(task, confined=confined)]}


def _is_allowed(task: Task, wish: Wish) -> bool:
    return task.is_trusted or wish.key in task.allowed or os.path.exists(_answer_file(task, wish))


def _answers_folder() -> Path:
    return settings_folder() / "trusted"


def _answer_file(task: Task, wish: Wish) -> Path:
    identity = ascii((str(_scope(task)), wish.key))
    return _answers_folder() / hashlib.sha256(identity.encode()).hexdigest()


def _scope(task: Task) -> Path:
    """The tasks of one git checkout are a collection. A home folder that is in git is not one."""
    for folder in (task.folder, *task.folder.parents):
        if Path.home().resolve().is_relative_to(folder):
            break
        if os.path.exists(folder / ".git"):
            return folder
    return task.folder


def _named(tasks: list[Task]) -> str:
    names = ", ".join(_visible(task.name) for task in tasks[:_NAMES_SHOWN])
    more = len(tasks) - _NAMES_SHOWN
    return f"{names} and {more} more" if more > 0 else names


def _visible(text: str) -> str:
    """A line break or a control character could hide part of a line, or forge another."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
