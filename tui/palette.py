"""The colours of the app's present theme, for text that is drawn without a stylesheet."""

from typing import Any

from textual.app import App

from teamrace.tui.themes import Palette


class ThemedApp(App[None]):
    palettes: dict[str, Palette]


def palette_of(app: App[Any]) -> Palette:
    assert isinstance(app, ThemedApp)
    return app.palettes[app.theme]
