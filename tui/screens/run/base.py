"""A screen of a run: the ways from it to the others, and out."""

import importlib
from typing import ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.content import Content

from teamrace.engine.watch.folder_feed import FolderFeed
from teamrace.tui import wording
from teamrace.tui.messages import GoHome, SetUp, Watch
from teamrace.tui.screens import result
from teamrace.tui.screens.actions import HELP
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.resuming import offer_to_resume
from teamrace.tui.screens.run.steering import STAY, STOP, Steering
from teamrace.tui.screens.run.transport import Transport

KEEP = "Keep it running"


class RunScreen(Transport):
    IS_VIEW: ClassVar[bool] = True
    """Views take each other's place. The zoom levels stay beneath them."""

    # Textual lets a subclass's binding hide its parents' for that key, and these share keys.
    BINDINGS: ClassVar[list[BindingType]] = [
        *Steering.BINDINGS,
        *Transport.BINDINGS,
        Binding("c", "arms", "Arms", tooltip="The comparison's arms, side by side"),
        Binding("p", "report", "Report", tooltip="Which team size did best, and how surely"),
        Binding("b", "open('best')", "Best", tooltip="The best answer: picture, source and diff"),
        Binding("f", "open('forum')", "Forum", tooltip="Read this team's forum"),
        Binding("l", "open('lineage')", "Lineage", tooltip="How the best came about"),
        Binding(
            "slash", "open('search')", "Search", False, tooltip="Search and filter all messages"
        ),
        Binding(
            "g", "open('plot')", "Plot", False, tooltip="Plot each team's best on the whole screen"
        ),
        Binding(
            "R",
            "rescore",
            "Score again",
            False,
            tooltip="Score all submissions with the scorer as it is now",
        ),
        Binding("w", "share", "Share", False, tooltip="Let another terminal or machine watch"),
        Binding("r", "result", "Result", tooltip="Show the result, or resume the run"),
        Binding("escape", "back", "Back", tooltip="Go back"),
        Binding("h", "home", "Runs", False, tooltip="List all runs. This one goes on"),
        HELP,
        Binding("q,ctrl+c", "leave", "Leave", tooltip="Leave the app", key_display="q"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if parameters and type(self).__name__ == f"{str(parameters[0]).capitalize()}Screen":
            return False
        has_state, is_local = self.feed.state is not None, isinstance(self.feed, FolderFeed)
        available = {
            "open": has_state and (self.feed.is_live or self.feed.folder is not None),
            "arms": has_state
            and self.state.config.is_comparison
            and type(self).__name__ != "ArmsScreen",
            "report": has_state
            and is_local
            and self.state.config.is_comparison
            and self.state.ended,
            "rescore": has_state and is_local,
            "share": is_local and self.feed.may_command,
            "result": has_state and is_local and not self.feed.is_live,
        }
        return (
            available[action] if action in available else super().check_action(action, parameters)
        )

    def action_open(self, name: str) -> None:
        # Imported when first wanted, which also keeps the app's start quick.
        module = importlib.import_module(f"{__package__}.{name}")
        screen = getattr(module, f"{name.capitalize()}Screen")(self.feed, self.focus_on)
        if self.IS_VIEW and screen.IS_VIEW:
            self.app.switch_screen(screen)
        else:
            self.app.push_screen(screen)

    def action_arms(self) -> None:
        self.action_open("arms")

    def action_report(self) -> None:
        self.action_open("report")

    def action_rescore(self) -> None:
        self.action_open("rescore")

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_home(self) -> None:
        self.post_message(GoHome())

    def action_share(self) -> None:
        if self.feed.folder and (contact := self.feed.folder.contact()):
            command = wording.how_to_watch(contact)
            self.app.copy_to_clipboard(command)
            reach = (
                "any machine that reaches the broker"
                if self.state.config.broker
                else "this machine"
            )
            text = f"This watches the run, read-only, from {reach}. It holds the broker's password."
            text += f"\n\n{command}"
            self.app.push_screen(Dialog("Share", Content(wording.harmless(text)), ["Close"]))

    @work
    async def action_result(self) -> None:
        folder = self.feed.folder
        assert folder
        match await self.app.push_screen_wait(result.ResultScreen(folder, self.state)):
            case result.QUIT:
                self.app.exit()
            case result.REPORT:
                self.action_report()
            case result.NEW_RACE:
                self.post_message(SetUp(self.state.config))
            case result.RESUME if await offer_to_resume(self.app, folder):
                self.post_message(Watch(folder))

    @work
    async def action_leave(self) -> None:
        choice: str | None = KEEP
        if isinstance(self.feed, FolderFeed) and self.feed.is_live:
            attach = wording.harmless(wording.command("attach", self.feed.folder))
            text = Content(f"The run can go on without this terminal. Come back with\n{attach}")
            choice = await self.app.push_screen_wait(Dialog("Leave", text, [KEEP, STOP, STAY]))
        if choice == KEEP or (choice == STOP and await self.send("stop")):
            self.app.exit()
