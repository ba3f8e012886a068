"""The app. It only wires the screens together."""

from textual.app import App

from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui import themes
from teamrace.tui.screens.live import LiveScreen


class TeamraceApp(App[None]):
    """Opens on a run's live screen, or without a run, on the setup screen."""

    TITLE = "teamrace"
    CSS_PATH = "app.tcss"

    def __init__(self, folder: RunFolder | None = None) -> None:
        super().__init__()
        self.folder = folder
        """The run that was watched last."""
        others = list(self.available_themes)
        for theme in themes.load_themes():
            self.register_theme(theme)
        self.theme = themes.DEFAULT
        for name in others:  # They have no colours for teams.
            self.unregister_theme(name)

    def on_mount(self) -> None:
        if self.folder:
            self._watch_run(self.folder)
        else:
            self._set_up_run()

    def _set_up_run(self, _: None = None) -> None:
        # Imported late, since watching a run needs none of the code for models.
        from teamrace.tui.screens.setup import SetupScreen

        self.push_screen(SetupScreen(), self._watch_run)

    def _watch_run(self, folder: RunFolder | None) -> None:
        assert folder
        self.folder = folder
        self.push_screen(LiveScreen(folder), self._set_up_run)
