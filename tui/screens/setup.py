"""Choose a task, a model, the teams and the budget."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.events import ScreenResume
from textual.screen import Screen
from textual.widgets import Button, Checkbox, Input, Select, Static

from teamrace.engine.config.config_file import build_config, from_file, write_config
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine import setup_status
from teamrace.engine.machine.hardware import Machine, inspect_machine
from teamrace.engine.models.files.presets import default_preset
from teamrace.engine.threads import in_thread
from teamrace.tasks.loading.new_task import write_new_task
from teamrace.tui.last_settings import last_task_and_model
from teamrace.tui.messages import GoHome, Watch
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.editing import edit_outside
from teamrace.tui.screens.form import Form, Values
from teamrace.tui.screens.trust_dialog import ask_to_trust
from teamrace.tui.widgets.banner import Banner
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.setup_form import Browsed, SetupForm
from teamrace.tui.widgets.setup_progress import SetupProgress
from teamrace.tui.widgets.speed_gauge import SpeedGauge
from teamrace.tui.wording import MARKS, harmless
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.client.earlier_run import EarlierRun

_WATCH_SECONDS = 1


class SetupScreen(Screen[None]):
    AUTO_FOCUS = "#task"
    HORIZONTAL_BREAKPOINTS = []  # Each would style all the fields again.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "start", "Start", tooltip="Start the race"),
        Binding("ctrl+f", "unfold", "Full form", priority=True, tooltip="Show all the settings"),
        Binding("ctrl+e", "edit", "Edit", priority=True, tooltip="Open your task in $EDITOR"),
        Binding("ctrl+r", "check", "Check", tooltip="Try the task without a model"),
        Binding(
            "ctrl+b", "browse('task')", "Tasks", tooltip="Browse the tasks, or the folder's tasks"
        ),
        Binding("ctrl+n", "new_task", "New task", False, tooltip="Write a new task folder"),
        Binding(
            "ctrl+t", "measure", "Measure", False, tooltip="Load the model and measure its speed"
        ),
        Binding("ctrl+o", "load", "Load", tooltip="Load the settings from a TOML file"),
        Binding("ctrl+g", "save", "Save", tooltip="Save the settings as a TOML file"),
        Binding("tab", "app.focus_next", "Next", False, priority=True),
        Binding("f2", "app.demo", "Demo", False, tooltip="Watch the demo"),
        Binding("escape", "home", "Back", tooltip="Go to your runs, or to the first screen"),
        Binding("f1,question_mark", "app.help", "Help", tooltip="List every action"),
        Binding("ctrl+q", "app.quit", "Quit", priority=True, tooltip="Leave the app"),
    ]

    _machine: Machine | None = None
    _machine_error: UserError | None = None
    _file = "race.toml"
    _collection = _chosen_task = ""
    _is_painted = False
    _task_stamp: object = None

    def __init__(
        self,
        like: RunConfig | None = None,
        chosen: dict[str, Any] | None = None,
        earlier: "EarlierRun | None" = None,
        source: str = "",
    ) -> None:
        """With `chosen`, which has the task, the form is short and waits on Start."""
        super().__init__()
        self._like = like
        self._chosen = chosen
        self._earlier = earlier
        self._heading = f"What if: start from {source}" if earlier else "Set up a race"
        self._is_short = chosen is not None

    def compose(self) -> ComposeResult:
        title = Content.assemble(("teamrace", "bold $primary"), "  ", harmless(self._heading))
        yield Static(title, classes="title-bar")
        yield Banner()
        yield SetupProgress()
        with Horizontal(id="body"):
            yield SetupForm()
            with VerticalScroll(id="outlook", classes="box", can_focus=False) as box:
                box.border_title = "This race"
                yield Static(id="outlook-text")
                yield SpeedGauge()
        yield KeyBar()

    def on_mount(self) -> None:
        form = self.query_one(SetupForm)
        if self._like:
            form.fill(self._like.as_settings())
        elif settings := self._chosen or last_task_and_model():
            form.begin_with(settings)
        if self._is_short:
            form.shorten()
        if self._is_short or form.query_one("#task").disabled:
            self.set_focus(form.query_one("#start" if self._is_short else "#own_task"))
        self.call_after_refresh(self._look_at_machine)
        self.set_interval(_WATCH_SECONDS, self._follow_edits)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "edit":
            return any(form.task_folder for form in self.query(SetupForm))
        return self._is_short or action != "unfold"

    def action_unfold(self) -> None:
        self._is_short = False
        self.query_one(SetupForm).remove_class("-short")
        self.refresh_bindings()

    def action_edit(self) -> None:
        try:
            if folder := self.query_one(SetupForm).task_folder:
                edit_outside(self.app, folder)
        except UserError as error:
            self._show_error(error)
        self._follow_edits()

    def _follow_edits(self) -> None:
        """An editor in another window may save a file at any time."""
        for form in self.query(SetupForm):
            folder = form.task_folder
            if (stamp := folder and _stamp_of(folder)) != self._task_stamp:
                self._task_stamp = stamp
                self.refresh_bindings()
                self._show_outlook()

    def on_screen_resume(self, event: ScreenResume) -> None:
        event.refresh_styles &= self._is_painted  # At first, they have only just been applied.

    @work
    async def _look_at_machine(self) -> None:
        await asyncio.sleep(0.05)  # The form comes first: what follows imports much.
        self._is_painted = True
        self._show_outlook()
        try:
            self._machine = await in_thread(lambda: inspect_machine(runs_folder()))
            self._machine_error = None
        except UserError as error:
            self._machine_error = error
        if not self.app.is_running:  # The form's fields are being removed.
            return
        problem = self._machine_error or (self._machine and self._machine.gpu_problem)
        is_lasting = problem and not setup_status.under_way()
        self.query_one(Banner).show([str(problem)] if is_lasting else [], loud=True)
        if self._machine:
            self.query_one(SetupForm).offer_model(default_preset(self._machine).name)
        self._show_outlook()

    def _show_error(self, error: UserError) -> None:
        self.notify(harmless(str(error)), severity="error", markup=False)

    def _config(self) -> RunConfig:
        return self.query_one(SetupForm).config()

    @on(Input.Changed)
    @on(Select.Changed)
    @work(exclusive=True, group="outlook")
    async def _show_outlook(self) -> None:
        if not (self._is_painted and self.app.is_running):
            return
        from teamrace.tui.screens.outlook import Outlook, outlook

        try:
            config = self._config()
            if self._machine_error and not config.server:
                raise self._machine_error
            ahead = await in_thread(lambda: outlook(config, self._machine))
        except UserError as error:
            ahead = Outlook(Content.styled(harmless(f"✗ {error}"), "$error"))
        if not self.query("#outlook-text"):  # The app is closing.
            return
        self.query_one("#outlook-text", Static).update(ahead.text)
        self.query_one(SpeedGauge).offer(ahead.unmeasured)
        if ahead.parameters is not None:
            self.query_one(SetupForm).name_parameters(ahead.parameters)
        if ahead.suited is not None:
            self.query_one(SetupForm).suit(ahead.suited)

    def on_browsed_opened(self, message: Browsed.Opened) -> None:
        self.action_browse(message.name)

    @work(group="browse")
    async def action_browse(self, name: str) -> None:
        from teamrace.tui.screens import offers
        from teamrace.tui.screens.picker import PickerScreen

        choice, entry = self.query_one(f"#{name}", Select), self.query_one("#own_task", Input)
        typed = entry.value.strip() if name == "task" else ""
        # After a task was chosen from a collection, the whole collection is shown again.
        folder = self._collection if typed and typed == self._chosen_task else typed
        find = functools.partial(offers.task_offers, folder or None)
        if name == "model":
            find = functools.partial(offers.model_offers, self._machine)
        picker = PickerScreen(f"Choose a {name}", find, typed or choice.value)
        if not (self.is_active and (chosen := await self.app.push_screen_wait(picker))):
            return
        if folder:
            self._collection, self._chosen_task, entry.value = folder, chosen, chosen
        elif name == "model":
            self.query_one(SetupForm).choose_model(chosen)
        else:
            choice.value = chosen

    def on_setup_progress_ended(self) -> None:
        self._look_at_machine()

    def on_speed_gauge_measured(self) -> None:
        self._show_outlook()

    def action_measure(self) -> None:
        self.query_one(SpeedGauge).measure()

    @on(Input.Submitted)
    @on(Button.Pressed)
    @work(group="start")
    async def action_start(self) -> None:
        from teamrace.tui.screens.starting import StartingScreen

        try:
            config = self._config()
            await self.query_one(SpeedGauge).stop()
            if self._machine_error and not config.server:
                raise self._machine_error
        except UserError as error:
            self._show_error(error)
            return
        starting = StartingScreen(config, earlier=self._earlier)
        if self.is_active and (folder := await self.app.push_screen_wait(starting)):
            self.post_message(Watch(folder))

    @work(group="start")
    async def action_check(self) -> None:
        from teamrace.tasks.finding.saved import with_saved
        from teamrace.tasks.preparing.check import check_task
        from teamrace.tasks.preparing.consent import NotAllowedError
        from teamrace.verifiers.sandbox.availability import require_sandbox

        try:
            config = with_saved(self._config())
            self.notify("Checking the task…", timeout=2)
            await self.query_one(SpeedGauge).stop()
            await require_sandbox()
        except UserError as error:
            self._show_error(error)
            return
        try:
            report = await check_task(config, confined=True, tell=lambda text: None)
        except NotAllowedError as error:
            if await ask_to_trust(self.app, error.question):
                self.action_check()
            return
        text = "\n".join(f"{MARKS[level]} {text.strip()}" for level, text in report.findings)
        title = harmless(f"{report.task}: {report.status}")
        self.app.push_screen(Dialog(title, Content(harmless(text)), ["Close"]))

    def action_home(self) -> None:
        self.post_message(GoHome())

    def action_load(self) -> None:
        async def load(values: Values) -> None:
            path = Path(os.path.expanduser(values.get("file", "")))
            config = build_config({}, str, path)
            self._file = str(path)
            given = from_file(path).keys()  # Unlike an earlier run, a file can fix these.
            kept = {key: getattr(config, key) for key in given & {"seed", "broker", "trust"}}
            self.query_one(SetupForm).fill(config.as_settings() | kept)
            self._show_outlook()

        self._ask_for_file("Load", "They replace all that is in the form.", load)

    def action_save(self) -> None:
        async def save(values: Values) -> None:
            path = Path(os.path.expanduser(values.get("file", "")))
            if os.path.lexists(path) and "replace" not in values:
                raise UserError(f"{path} exists.", "Choose another name, or tick Replace.")
            write_config(self._config(), path)
            self._file = str(path)
            self.notify(harmless(f"Saved {path.absolute()}"), markup=False)

        text = "`teamrace run --config FILE` takes the same file."
        self._ask_for_file("Save", text, save, Replace=Checkbox(name="replace"))

    def _ask_for_file(
        self, verb: str, text: str, act: Callable[[Values], Awaitable[None]], **more: Checkbox
    ) -> None:
        fields: dict[str, Input | Checkbox] = {"File": Input(self._file, name="file"), **more}
        self.app.push_screen(Form(f"{verb} the settings", text, fields, verb, act))

    def action_new_task(self) -> None:
        entry = self.query_one("#own_task", Input)
        try:
            folder = write_new_task(entry.value.strip() or "my-task")
        except UserError as error:
            self._show_error(error)
            return
        entry.value = str(folder.absolute())
        self.query_one(SetupForm).show_what_applies()
        self.action_unfold()
        self._show_outlook()
        text = (
            f"Wrote a working task to {folder}. ctrl+e opens its task.md, score.py and task.toml. "
            "Then put a valid answer in starter/answer.json."
        )
        self.notify(harmless(text), markup=False, timeout=15)


def _stamp_of(folder: Path) -> dict[str, int]:
    stamp = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            stamp[entry.path] = entry.stat(follow_symlinks=False).st_mtime_ns
    return stamp
