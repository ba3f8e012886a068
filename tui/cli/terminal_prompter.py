"""What the command line tells and asks while a run is prepared or a model is downloaded."""

import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from teamrace.engine.client.prompter import Prompter
from teamrace.tui.cli import output
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.client.checked_task import CheckedTask
    from teamrace.engine.models.files.download import Download
    from teamrace.engine.models.files.sources import Source
    from teamrace.tasks.finding.command_offers import Offer, Proposal
    from teamrace.tasks.preparing.consent import Question
    from teamrace.tasks.preparing.parts.division import Doubt


class TerminalPrompter(Prompter):
    def __init__(self, *, may_ask: bool, yes: bool = False) -> None:
        """`may_ask` is for downloads and proposals. All else is asked if there is a terminal."""
        super().__init__(output.tell, yes=yes)
        self.typed_words = sys.argv[1:]
        self._may_ask = may_ask

    def allows(self, question: "Question") -> bool:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        output.tell(question.text, "yellow")
        output.tell(question.lasting)
        if not click.confirm("Allow this?", default=False, err=True):
            raise UserError("That was not allowed.", "Nothing of the task has run.")
        return True

    def choose_score(self, choices: dict[str, str]) -> str | None:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        output.tell("Which of these is the score?", "yellow")
        for number, (metric, text) in enumerate(choices.items(), start=1):
            output.tell(f"{number:3}. {metric}: {text}")
        number = click.prompt("Type its number", type=click.IntRange(1, len(choices)), err=True)
        metric = list(choices)[number - 1]
        output.tell(f"Next time, --metric {shlex.quote(metric)} skips this question.")
        return metric

    def choose_commands(self, proposal: "Proposal") -> "Offer | None":
        if not self._may_ask:
            return None
        output.tell(f"\n{proposal.text}\n")
        output.tell("What should the race measure?", "yellow")
        for number, offer in enumerate(proposal.offers, start=1):
            output.tell(f"{number:3}. {offer.text}")
        rows = click.IntRange(1, len(proposal.offers))
        number = click.prompt(
            "Type its number", None if proposal.doubt else "1", type=rows, err=True
        )
        return proposal.offers[int(number) - 1]

    def is_measure(self, doubt: "Doubt") -> bool | None:
        from teamrace.tasks.preparing.parts.words import question_about

        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        output.tell(question_about(doubt), "yellow")
        output.tell("Next time, --protect or --edit skips this question.")
        return not click.confirm("May agents change it?", default=not doubt.is_measure, err=True)

    def introduce(self, checked: "CheckedTask") -> None:
        from teamrace.tui.introduction import introduction

        for is_caution, text in introduction(checked):
            (output.warn if is_caution else output.tell)(text)

    def wait_for_setup(self) -> None:
        from teamrace.tui.cli.setup_command import wait_for_setup

        wait_for_setup()

    def downloading(self, download: "Download") -> AbstractContextManager[Callable[[float], None]]:
        if download.needs_consent and self._may_ask:
            click.confirm(f"Download {download}?", default=True, err=True, abort=True)
        output.tell(f"Downloading {download}.")
        return output.progress("Downloading")

    def offer_instead(self, model: str, error: UserError) -> bool:
        if self._may_ask:
            output.tell(error.cause, "red")
            click.confirm(f"Use {model} instead?", err=True, abort=True)
        return self._may_ask


def obtain(source: "Source", *, may_ask: bool) -> tuple["Source", Path]:
    """Find a model's file, or download it with a progress bar."""
    from teamrace.engine.client import model_file

    return model_file.obtain(source, TerminalPrompter(may_ask=may_ask))
