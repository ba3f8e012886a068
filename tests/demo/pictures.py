"""Make the manual's pictures: PYTHONPATH=tests .venv/bin/python tests/demo/pictures.py

The README's animation needs Chromium and ImageMagick.
"""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path

from demo.crowd import crowd

from support.screens import picture, showing
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.app import TeamraceApp
from teamrace.tui.demo import demo_feed

PICTURES = Path(__file__).parents[2] / "docs" / "pictures"
FRAMES = 20
BROWSER = ["chromium", "--headless", "--no-sandbox", "--window-size=1000,613"]


def save(app, file):
    file.write_text(picture(app))


async def stills(folder):
    feed = ReplayFeed((await crowd(folder)).folder)
    feed.playing = False
    feed.seek(0.8 * feed.whole.raced)
    async with TeamraceApp(feed).run_test(size=(160, 44)) as pilot:
        await showing(pilot.app, "Team 10")
        await pilot.pause(5)
        save(pilot.app, PICTURES / "live.svg")
        await pilot.resize_terminal(120, 30)
        for name, keys in (("lineage", ["l"]), ("agent", ["enter"])):
            await pilot.press(*keys)
            await pilot.pause(2)
            save(pilot.app, PICTURES / f"{name}.svg")


async def animation(folder):
    """The demonstration: its opening card, the race in even steps, and the story."""
    feed, command = demo_feed(), ["convert"]
    async with TeamraceApp(feed, is_presented=True).run_test(size=(110, 32)) as pilot:

        async def frame(seconds):
            await pilot.pause(1)
            save(pilot.app, drawing := folder / "frame.svg")
            file = folder / f"{len(command)}.png"
            subprocess.run([*BROWSER, f"--screenshot={file}", drawing], check=True)
            command.extend(["-delay", str(100 * seconds), file])

        await showing(pilot.app, "The idea")
        await frame(4)
        await pilot.press("enter")
        await pilot.pause(0.5)
        for step in range(1, FRAMES + 1):
            feed.seek(step / FRAMES * feed.whole.raced)
            await frame(1)
        await pilot.pause(4)
        await frame(5)
    options = ["+dither", "-colors", "64", "-layers", "optimize"]
    subprocess.run([*command, *options, PICTURES / "demo.gif"], check=True)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TEAMRACE_HOME"] = home
        asyncio.run(stills(Path(home)))
        asyncio.run(animation(Path(home)))
