"""What a user is told and asked while a run is prepared."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeVar

from teamrace.engine.machine import setup_status
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.client.checked_task import CheckedTask
    from teamrace.engine.models.files.download import Download
    from teamrace.tasks.definition.task import Task
    from teamrace.tasks.finding.command_offers import Offer, Proposal
    from teamrace.tasks.preparing.consent import Question
    from teamrace.tasks.preparing.parts.division import Doubt

Result = TypeVar("Result")


class Prompter:
    """This one asks nothing, as suits a script. The app and the command line have subclasses.

    Any method may raise to cancel the start, and nothing of the run has been written by then.
    """

    says_yes = False
    """Whether to take what is proposed for a repository, with nobody to ask."""
    typed_words: Sequence[str] = ()
    """The arguments of the command line, if there is one."""

    def __init__(self, tell: Callable[[str], None] | None = None, *, yes: bool = False) -> None:
        self._tell = tell
        self.says_yes = yes

    def tell(self, text: str) -> None:
        if self._tell:
            self._tell(text)

    def obtain_consent(self, tasks: Iterable["Task"], *, confined: bool) -> None:
        """Ask one question, if these tasks want anything that has not been allowed."""
        from teamrace.tasks.preparing.consent import question_about

        if question := question_about(tasks, confined=confined):
            self._require_yes(question)

    def with_consent(self, job: Callable[[], Result]) -> Result:
        """Do a job that reads a run's task afresh. If that now wants more, ask, and try again."""
        from teamrace.tasks.preparing.consent import NotAllowedError

        try:
            return job()
        except NotAllowedError as error:
            question = error.question
        self._require_yes(question)
        return job()

    def _require_yes(self, question: "Question") -> None:
        from teamrace.tasks.preparing.consent import NotAllowedError

        if not self.allows(question):
            raise NotAllowedError(question)
        question.remember_yes()

    def allows(self, question: "Question") -> bool:
        """False if there is nobody to ask."""
        return False

    def choose_score(self, choices: dict[str, str]) -> str | None:
        """Ask which printed number is the score. Return its key, or None with nobody to ask."""
        return None

    def choose_commands(self, proposal: "Proposal") -> "Offer | None":
        """Ask what a repository's race should measure. Return None with nobody to ask."""
        return None

    def is_measure(self, doubt: "Doubt") -> bool | None:
        """Ask whether to protect a repository's file. Return None with nobody to ask."""
        return None

    def introduce(self, checked: "CheckedTask") -> None:
        """The task works, and its baseline is known."""

    def wait_for_setup(self) -> None:
        """Return once llama.cpp is no longer being set up in the background."""
        setup_status.follow(lambda status: None)

    def downloading(self, download: "Download") -> AbstractContextManager[Callable[[float], None]]:
        """Allow a download. The block gets a function to call with the share that is done."""
        self.tell(f"Downloading {download}.")
        return contextlib.nullcontext(lambda share: None)

    def offer_instead(self, model: str, error: UserError) -> bool:
        """After a download failed, return whether to use that smaller model."""
        return False

    def confirm_start(self, chosen: str) -> None:
        """This is the last step. `chosen` says how the team size was chosen, if teamrace chose."""
        if chosen:
            self.tell(chosen)
