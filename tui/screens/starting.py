"""From the setup form to a running engine: the checks, any download, and the start."""

import contextlib
import functools
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import ProgressBar, Static

from teamrace.engine.client.checked_task import CheckedTask
from teamrace.engine.client.control import stop_run
from teamrace.engine.client.earlier_run import EarlierRun
from teamrace.engine.client.found_commands import NeedsBenchmarkError
from teamrace.engine.client.launch import start_detached
from teamrace.engine.client.new_benchmark import prepare_benchmark_draft
from teamrace.engine.client.new_draft import prepare_draft
from teamrace.engine.client.new_run import (
    prepare_run,
)
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine import setup_status
from teamrace.engine.models.files.download import Download
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.engine_start import Launch
from teamrace.engine.threads import in_thread
from teamrace.tasks.finding.command_offers import Offer, Proposal
from teamrace.tasks.preparing.consent import Question
from teamrace.tasks.preparing.parts.division import Doubt
from teamrace.tasks.preparing.parts.words import question_about
from teamrace.tasks.preparing.secret_files import left_out_notice
from teamrace.tui.introduction import introduction
from teamrace.tui.screens.commands_dialog import CommandsDialog
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.score_dialog import ScoreDialog
from teamrace.tui.screens.trust_dialog import ALLOW, TrustDialog
from teamrace.tui.wording import harmless
from teamrace.verifiers.common.errors import UserError, file_error

START, BACK = "Start", "Go back"
PROTECT, LET_CHANGE = "Protect it", "Let agents change it"
_CHECKING = "Checking the task, the sandbox and the model…"
Answer = TypeVar("Answer")


class _CancelledError(Exception):
    pass


class StartingScreen(ModalScreen[RunFolder | None]):
    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(
        self,
        config: RunConfig,
        replaces: RunFolder | None = None,
        earlier: EarlierRun | None = None,
    ) -> None:
        """The run that it `replaces` is stopped first, since a local model fits only once."""
        super().__init__()
        self._replaces = replaces
        self._config = config
        self._earlier = earlier

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Starting", "esc cancels"
            yield Static(_CHECKING)
            yield ProgressBar(show_eta=False)

    def on_mount(self) -> None:
        self._prompter = _ScreenPrompter(self)
        self.set_interval(0.2, self._show_progress)
        self._start()

    def on_unmount(self) -> None:
        self._prompter.is_cancelled = True

    @work
    async def _start(self) -> None:
        folder = None
        try:
            if self._replaces and self._replaces.engine_alive():
                await stop_run(self._replaces)
            folder = await in_thread(lambda: start_detached(self._prepare()))
        except UserError as error:
            await self.app.push_screen_wait(_dialog("Cannot start", str(error), [BACK]))
        except OSError as error:
            await self.app.push_screen_wait(_dialog("Cannot start", str(file_error(error)), [BACK]))
        except _CancelledError:
            pass
        self.dismiss(folder)

    def _prepare(self) -> Launch:
        """A race that lacks a benchmark starts as the drafting of one."""
        if self._config.drafting:
            return prepare_draft(self._config, self._prompter)
        try:
            return prepare_run(self._config, self._prompter, earlier=self._earlier)
        except NeedsBenchmarkError as need:
            return prepare_benchmark_draft(need, self._config, self._prompter)

    def _show_progress(self) -> None:
        self.query_one(Static).update(Content(harmless(self._prompter.text)))
        if (share := self._prompter.share) is not None:
            self.query_one(ProgressBar).update(total=1, progress=share)


class _ScreenPrompter(Prompter):
    """Its methods run in the thread that prepares the run. The screen shows what they note."""

    def __init__(self, screen: StartingScreen) -> None:
        self.text = _CHECKING
        self.share: float | None = None
        self.is_cancelled = False
        self._app = screen.app

    def tell(self, text: str) -> None:
        self.text = text

    def allows(self, question: Question) -> bool:
        self._require_button(lambda: TrustDialog(question), ALLOW)
        return True

    def choose_score(self, choices: dict[str, str]) -> str:
        if not (metric := self._answer_to(lambda: ScoreDialog(choices))):
            raise _CancelledError
        return metric

    def choose_commands(self, proposal: Proposal) -> Offer:
        if not (offer := self._answer_to(lambda: CommandsDialog(proposal))):
            raise _CancelledError
        return offer

    def is_measure(self, doubt: Doubt) -> bool:
        buttons = [PROTECT, LET_CHANGE] if doubt.is_measure else [LET_CHANGE, PROTECT]
        text = question_about(doubt)
        answer = self._answer_to(lambda: _dialog("Measure or subject?", text, [*buttons, BACK]))
        if answer not in buttons:
            raise _CancelledError
        return answer == PROTECT

    def introduce(self, checked: CheckedTask) -> None:
        lines = introduction(checked)
        if secrets := checked.ready.secrets:  # What `tell` said of them has gone by.
            lines.append((True, left_out_notice(secrets)))
        if any(line not in checked.shortages for _, line in lines):  # The form has shown those.
            text = "\n\n".join(f"⚠ {line}" if is_caution else line for is_caution, line in lines)
            self._require("Before the race", text, START)

    def wait_for_setup(self) -> None:
        setup_status.follow(lambda status: self._note(f"{status.step}…", status.share))

    def downloading(self, download: Download) -> AbstractContextManager[Callable[[float], None]]:
        if download.needs_consent:
            self._require("Download", f"Download {download}?", "Yes")
        self._note(text := f"Downloading {download}…", None)
        return contextlib.nullcontext(functools.partial(self._note, text))

    def offer_instead(self, model: str, error: UserError) -> bool:
        self._require("The download failed", str(error), f"Use {model}")
        return True

    def confirm_start(self, chosen: str) -> None:
        self._check_not_cancelled()
        if chosen:
            self._require("Before the race", chosen, START)

    def _note(self, text: str, share: float | None) -> None:
        self._check_not_cancelled()
        self.text, self.share = text, share

    def _require(self, title: str, text: str, button: str) -> None:
        self._require_button(lambda: _dialog(title, text, [button, BACK]), button)

    def _require_button(self, dialog: Callable[[], Dialog], button: str) -> None:
        """Ask, and cancel the start unless the user presses that button."""
        if self._answer_to(dialog) != button:
            raise _CancelledError

    def _answer_to(self, dialog: Callable[[], ModalScreen[Answer]]) -> Answer | None:
        self._check_not_cancelled()
        answer: Future[Answer | None] = Future()

        def ask() -> None:
            self._app.push_screen(dialog(), answer.set_result)

        self._app.call_from_thread(ask)
        return answer.result()

    def _check_not_cancelled(self) -> None:
        if self.is_cancelled:
            raise _CancelledError


def _dialog(title: str, text: str, buttons: list[str]) -> Dialog:
    return Dialog(title, Content(harmless(text)), buttons)
