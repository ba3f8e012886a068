"""Get the attention of someone whose terminal is out of sight."""

from typing import Any

from textual.app import App


def ring(app: App[Any], text: str) -> None:
    """Ring the bell, and ask for a notification with OSC 9. `text` has no control characters."""
    app.bell()
    if app._driver and not app.is_headless:  # Textual has no public way to write a sequence.
        app._driver.write(f"\x1b]9;{text}\x1b\\")
