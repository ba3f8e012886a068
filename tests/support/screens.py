"""What is on the app's screen."""

import os
import re
import tempfile
import time
from pathlib import Path

from support.scripted import until
from teamrace.tui.app import TeamraceApp
from teamrace.tui.messages import SetUp

SNAPSHOTS = Path(__file__).parents[1] / "tui" / "snapshots"


def form_app():
    """The app, opening on its full form."""
    return TeamraceApp(SetUp())


def shown(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


async def showing(app, *texts):
    try:
        await until(lambda: all(text in shown(app) for text in texts), 90)
    except TimeoutError:
        raise AssertionError(f"{texts} never appeared:\n{shown(app)}") from None


async def showing_a_run(app):
    """Its panes, or its result, which may cover them."""
    await until(lambda: "Team 1" in shown(app) or "The run finished" in shown(app), 90)


async def click_on(pilot, text):
    await showing(pilot.app, text)
    row, line = [pair for pair in enumerate(shown(pilot.app).split("\n")) if text in pair[1]][-1]
    await pilot.click(offset=(line.index(text), row))


async def type_in(pilot, text):
    pilot.app.focused.value = text
    await pilot.pause()


def picture(app):
    """The screen as SVG, without the web font that a viewer would have to fetch."""
    drawing = app.export_screenshot(title="teamrace", simplify=True)
    drawing = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", drawing, flags=re.S)
    drawing = re.sub(r"terminal-\d+", "t", drawing)  # The number changes with any cell.
    lines = (line.strip() for line in drawing.replace("><", ">\n<").splitlines())
    return "\n".join(filter(None, lines)).replace("Fira Code", "DejaVu Sans Mono") + "\n"


async def matches_snapshot(pilot, name):
    """After a change that is meant, run the tests with TEAMRACE_SNAPSHOTS=update."""
    file = SNAPSHOTS / f"{name}.svg"
    if os.environ.get("TEAMRACE_SNAPSHOTS") == "update":
        await pilot.pause(1.5)
        file.write_text(picture(pilot.app))
    deadline = time.monotonic() + 90
    while (now := picture(pilot.app)) != file.read_text():
        if time.monotonic() > deadline:
            actual = Path(tempfile.mkdtemp(), file.name)
            actual.write_text(now)
            raise AssertionError(f"The screen looks like {actual}, not {file}:\n{shown(pilot.app)}")
        await pilot.pause(0.2)
