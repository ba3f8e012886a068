"""Combine the gains of a finished race's teams, with each comparison as it is made."""

from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from teamrace.engine.client.combine_run import Progress, combine_run
from teamrace.engine.client.exporting import export_proposal
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.threads import in_thread
from teamrace.tasks.preparing.consent import NotAllowedError
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.screens.trust_dialog import ask_to_trust
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError


class CombineScreen(RunScreen):
    """Leaving it stops the work, which goes on from there when it is opened again."""

    AUTO_FOCUS = "TextView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "save", "Save the text", tooltip="Save a pull request's text here"),
    ]

    _steps: tuple[str, ...] = ()
    _is_done = False

    def body(self) -> ComposeResult:
        yield TextView()

    def first_actions(self) -> list[str]:
        return ["Save the text"]

    def on_mount(self) -> None:
        self._combine()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._is_done if action == "save" else super().check_action(action, parameters)

    @work
    async def _combine(self) -> None:
        folder = self.feed.folder
        assert folder
        self._show("Combining. Escape stops it, and keeps what was measured", ["Starting…"])
        try:
            result = await combine_run(folder, report=self._note)
        except (UserError, OSError) as error:
            if isinstance(error, NotAllowedError) and await ask_to_trust(self.app, error.question):
                self._combine()
                return
            view = self.query_one(TextView)
            view.border_title = "Not combined"
            view.show([prose.plain(f"✗ {error}", self.palette.colours.error)])
            return
        self.feed.state = folder.state()
        branch = f"{wording.command('export', folder)} --branch NAME"
        self._show("Combined", [*result.lines(), "", f"To make a branch of it: {branch}"])
        self._is_done = True
        self.refresh_bindings()

    def _note(self, progress: Progress) -> None:
        self._steps = (str(progress), *self._steps)
        self._show(None, list(self._steps))

    def _show(self, title: str | None, lines: list[str]) -> None:
        view = self.query_one(TextView)
        view.border_title = title or view.border_title
        view.show([Text(wording.harmless("\n".join(lines)))])

    @work(exclusive=True)
    async def action_save(self) -> None:
        folder = self.feed.folder
        assert folder
        try:
            text, _ = await in_thread(lambda: export_proposal(folder, None, None, Prompter()))
        except UserError as error:
            self.tell(error, is_error=True)
            return
        self.save_here(f"pull-request-{self.state.task.name}", ".md", text.encode(), "--pr")
