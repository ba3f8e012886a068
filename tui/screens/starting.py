"""From the setup form to a running engine: the checks, any download, and the start."""

import functools
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import ProgressBar, Static

from teamrace.engine.config import RunConfig
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.download import fetch, look_up
from teamrace.engine.models.files.presets import next_smaller
from teamrace.engine.models.files.sources import Source, parse_source
from teamrace.engine.race.begin import begin_run, check_surroundings, sized, try_task
from teamrace.engine.race.launch import Launch, start_detached
from teamrace.engine.race.local_model import model_source, settled
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread
from teamrace.tui.introduction import introduction
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.wording import harmless
from teamrace.verifiers.errors import UserError

START, BACK = "Start", "Go back"


class _CancelledError(Exception):
    pass


class StartingScreen(ModalScreen[RunFolder | None]):
    DEFAULT_CLASSES = "dialog"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, config: RunConfig, machine: Machine | None) -> None:
        """`machine` may be None only if the model is on a server."""
        super().__init__()
        self._config = config
        self._machine = machine
        self._downloaded: float | None = None
        self._left = False

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Starting", "esc cancels"
            yield Static("Checking the task, the sandbox and the model…")
            yield ProgressBar(show_eta=False)

    def on_mount(self) -> None:
        self.set_interval(0.2, self._show_progress)
        self._start()

    def on_unmount(self) -> None:
        self._left = True

    @work
    async def _start(self) -> None:
        folder = None
        try:
            folder = start_detached(await self._checked())
        except UserError as error:
            await self._ask("Cannot start", str(error), [BACK])
        except _CancelledError:
            pass
        self.dismiss(folder)

    async def _checked(self) -> Launch:
        config = self._config
        folder = await check_surroundings(config, None)
        tried = await in_thread(lambda: try_task(config, self._note))
        if lines := introduction(tried):
            text = "\n\n".join("⚠ " * is_caution + line for is_caution, line in lines)
            if await self._ask("Before the race", text, [START, BACK]) != START:
                raise _CancelledError
        path, machine = None, self._machine
        if machine and config.model_is_here:
            source, path = await self._obtain(model_source(config, machine))
            config = await in_thread(functools.partial(settled, config, source, path, machine))
        config, chosen = await in_thread(functools.partial(sized, config, tried))
        if chosen and await self._ask("Before the race", chosen, [START, BACK]) != START:
            raise _CancelledError
        return begin_run(config, tried, folder, path)

    async def _obtain(self, source: Source) -> tuple[Source, Path]:
        try:
            return source, source.locate() or await self._download(source)
        except UserError as error:
            if not (smaller := next_smaller(source.name)):
                raise
            choice = f"Use {smaller.name}"
            if await self._ask("The download failed", str(error), [choice, BACK]) != choice:
                raise _CancelledError from None
            return await self._obtain(parse_source(smaller.name))

    async def _download(self, source: Source) -> Path:
        download = await in_thread(lambda: look_up(source))
        question = f"Download {download}?"
        if download.needs_consent and await self._ask("Download", question, ["Yes", BACK]) != "Yes":
            raise _CancelledError
        self.query_one(Static).update(Content(harmless(f"Downloading {download}…")))
        return await in_thread(lambda: fetch(download, self._note_progress))

    def _note(self, text: str) -> None:
        if not self._left:
            self.app.call_from_thread(self.query_one(Static).update, Content(harmless(text)))

    def _note_progress(self, share: float) -> None:
        if self._left:
            raise _CancelledError  # In the download's thread, which this ends.
        self._downloaded = share

    def _show_progress(self) -> None:
        if self._downloaded is not None:
            self.query_one(ProgressBar).update(total=1, progress=self._downloaded)

    async def _ask(self, title: str, text: str, buttons: list[str]) -> str | None:
        return await self.app.push_screen_wait(Dialog(title, Content(harmless(text)), buttons))
