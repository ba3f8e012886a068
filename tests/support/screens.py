"""What is on the app's screen."""

import os
from pathlib import Path

from support.scripted import until

SNAPSHOTS = Path(__file__).parents[1] / "tui" / "snapshots"


def shown(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


async def showing(app, *texts):
    try:
        await until(lambda: all(text in shown(app) for text in texts), 90)
    except TimeoutError:
        raise AssertionError(f"{texts} never appeared:\n{shown(app)}") from None


async def click_on(pilot, text):
    await showing(pilot.app, text)
    row, line = [pair for pair in enumerate(shown(pilot.app).split("\n")) if text in pair[1]][-1]
    await pilot.click(offset=(line.index(text), row))


async def type_in(pilot, text):
    pilot.app.focused.value = text
    await pilot.pause()


async def matches_snapshot(pilot, name):
    """After a change that is meant, run the tests with TEAMRACE_SNAPSHOTS=update."""
    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("TEAMRACE_SNAPSHOTS") == "update":
        await pilot.pause(1.5)
        file.write_text(shown(pilot.app) + "\n")
    await showing(pilot.app, file.read_text().removesuffix("\n"))
