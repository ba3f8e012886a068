"""The app. It only wires the screens together."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from textual import work
from textual.app import SystemCommand
from textual.screen import Screen

from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui import themes
from teamrace.tui.messages import Describe, GoHome, SetUp, Watch
from teamrace.tui.palette import ThemedApp
from teamrace.tui.screens.actions import HelpScreen, actions_of
from teamrace.tui.wording import harmless

if TYPE_CHECKING:
    from teamrace.engine.viewing.feed import Feed


class TeamraceApp(ThemedApp):
    """Each screen is imported when it is first opened, so that the first one comes quickly."""

    TITLE = "teamrace"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]

    def __init__(
        self, source: "RunFolder | Feed | SetUp | None" = None, *, is_presented: bool = False
    ) -> None:
        super().__init__()
        self.folder: RunFolder | None = None
        """The run that was attached to last."""
        self._first = source if isinstance(source, SetUp | None) else Watch(source, is_presented)
        self.palettes, self._theme_faults = themes.load_themes()
        others = set(self.available_themes) - set(self.palettes)
        for name, palette in self.palettes.items():
            self.register_theme(palette.as_theme(name))
        wanted = themes.chosen()
        self.theme = wanted if wanted in self.palettes else themes.DEFAULT
        for name in others:  # They have no colours for teams.
            self.unregister_theme(name)

    def on_mount(self) -> None:
        for fault in self._theme_faults:
            self.notify(harmless(str(fault)), severity="warning", markup=False, timeout=20)
        self.watch(self, "theme", themes.remember, init=False)
        self.post_message(self._first or GoHome())

    async def on_watch(self, message: Watch) -> None:
        from teamrace.engine.viewing.folder_feed import FolderFeed
        from teamrace.tui.screens.run.feed_screen import Focus
        from teamrace.tui.screens.run.views import SCREENS

        feed = message.source
        if isinstance(feed, RunFolder):
            self.folder, feed = feed, FolderFeed(feed)
        first = SCREENS["present" if message.is_presented else "live"]
        await self._replace_all(first(feed, Focus(), SCREENS))

    async def on_set_up(self, message: SetUp) -> None:
        from teamrace.tui.screens.setup import SetupScreen

        order = message.like.drafting if message.like else None
        if order and order.race:
            await self._replace_all(SetupScreen(chosen=order.race))
        elif order:
            await self.on_describe(Describe(message.like))
        else:
            await self._replace_all(
                SetupScreen(message.like, message.chosen, message.earlier, message.source)
            )

    async def on_describe(self, message: Describe) -> None:
        from teamrace.tui.screens.describe import DescribeScreen

        await self._replace_all(DescribeScreen(message.like))

    async def on_welcome(self) -> None:
        from teamrace.tui.screens.welcome import WelcomeScreen

        await self._replace_all(WelcomeScreen())

    async def on_go_home(self) -> None:
        if not RunFolder.all():
            await self.on_welcome()
            return
        from teamrace.tui.screens.home import HomeScreen

        await self._replace_all(HomeScreen())

    def action_demo(self) -> None:
        from teamrace.tui.demo import demo_feed

        self.post_message(Watch(demo_feed(), is_presented=True))

    async def action_quit(self) -> None:
        """Even from a dialog, leaving a run asks whether it goes on."""
        runs = [screen for screen in self.screen_stack if hasattr(screen, "action_leave")]
        if not runs:
            self.exit()
        elif getattr(self.screen, "heading", "") != "Leave":
            await self.run_action("leave", runs[-1])

    async def _replace_all(self, screen: Screen[None]) -> None:
        with self.batch_update():
            while len(self.screen_stack) > 1:
                self.workers.cancel_node(self.screen)
                await self.pop_screen()
            await self.push_screen(screen)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in actions_of(screen):
            run = functools.partial(self.run_action, binding.action, screen)
            yield SystemCommand(
                binding.description, f"{binding.tooltip} ({self.get_key_display(binding)})", run
            )
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand(
            "Screenshot",
            "Save this screen as SVG",
            lambda: self.set_timer(0.1, self.deliver_screenshot),
        )

    @work
    async def action_help(self) -> None:
        screen = self.screen
        if action := await self.push_screen_wait(
            HelpScreen(self, with_legend=hasattr(screen, "feed"))
        ):
            await self.run_action(action, screen)
