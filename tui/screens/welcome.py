"""The first screen: what teamrace is, and three ways in."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, Static

from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui.messages import Describe, GoHome, SetUp
from teamrace.tui.screens.actions import HELP
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.setup_progress import SetupProgress

WHAT_IT_IS = (
    "teamrace has small teams of AI agents race on your problem, and gives you the best answer "
    "that a program could verify."
)
_WAYS = {
    "d": ("Watch the demo", "A recorded race. It needs no model and no download."),
    "e": ("Race an example", "Pack circles, prove lemmas or speed up a kernel."),
    "o": ("Describe your own problem", "Say it in a sentence, and an agent writes the task."),
}
_ACTIONS = ("app.demo", "example", "describe")


class WelcomeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d,1", "app.demo", "Demo", tooltip="Watch the demo"),
        Binding("e,2", "example", "Example", tooltip="Race on a built-in task"),
        Binding("o,3", "describe", "Own problem", tooltip="Have an agent write your task"),
        Binding("f,ctrl+f", "form", "Full form", tooltip="Set up any race, with all its settings"),
        Binding("escape", "home", "Runs", tooltip="List live and past runs"),
        HELP,
        Binding("q", "app.quit", "Quit", tooltip="Leave the app"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._has_runs = bool(RunFolder.all())

    def compose(self) -> ComposeResult:
        yield Static("[b $primary]teamrace[/]", classes="title-bar")
        yield SetupProgress()
        with Vertical(id="stage"), Vertical(id="card"):
            yield Static(WHAT_IT_IS)
            yield OptionList(
                *(
                    Content.assemble(
                        (f" {key}  ", "bold $accent"), (way, "bold"), (f"\n    {more}", "not bold")
                    )
                    for key, (way, more) in _WAYS.items()
                )
            )
            yield Static(
                "[b $accent]f[/]  opens the full form, for a git repository or a task folder.",
                id="otherwise",
            )
        yield KeyBar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._has_runs or action != "home"

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        await self.run_action(_ACTIONS[event.option_index])

    @work(exclusive=True)
    async def action_example(self) -> None:
        from teamrace.tui.last_settings import last_model
        from teamrace.tui.screens.offers import task_offers
        from teamrace.tui.screens.picker import PickerScreen

        picker = PickerScreen("Choose an example", lambda: task_offers(None), "circle-packing")
        if task := await self.app.push_screen_wait(picker):
            self.post_message(SetUp(chosen=last_model() | {"task": task}))

    def action_describe(self) -> None:
        self.post_message(Describe())

    def action_form(self) -> None:
        self.post_message(SetUp())

    def action_home(self) -> None:
        self.post_message(GoHome())
