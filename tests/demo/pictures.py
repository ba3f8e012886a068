"""Make the manual's pictures: PYTHONPATH=tests .venv/bin/python tests/demo/pictures.py

The README's animation needs the font DejaVu Sans Mono, and `pip install resvg-py pillow`.
"""

import asyncio
import io
import os
import tempfile
from pathlib import Path

from demo.crowd import crowd

from support.screens import picture, showing
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.app import TeamraceApp
from teamrace.tui.demo import demo_feed

PICTURES = Path(__file__).parents[2] / "docs" / "pictures"
FRAMES = 20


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


async def comparison():
    feed = demo_feed()
    feed.seek(feed.whole.raced)
    async with TeamraceApp(feed).run_test(size=(110, 34)) as pilot:
        await showing(pilot.app, "finished")
        await pilot.press("v")
        await showing(pilot.app, "Left", "#")
        await pilot.pause(2)
        save(pilot.app, PICTURES / "compare.svg")


async def animation():
    """The demonstration: its opening card, the race in even steps, and the story."""
    import resvg_py  # pyright: ignore[reportMissingImports]
    from PIL import Image  # pyright: ignore[reportMissingImports]

    feed = demo_feed()
    images = []
    milliseconds = []
    async with TeamraceApp(feed, is_presented=True).run_test(size=(110, 34)) as pilot:

        async def frame(seconds):
            await pilot.pause(1)
            png = resvg_py.svg_to_bytes(svg_string=picture(pilot.app), width=1000)
            image = Image.open(io.BytesIO(bytes(png))).convert("RGB")
            images.append(image.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE))
            milliseconds.append(1000 * seconds)

        await showing(pilot.app, "The idea")
        await frame(5)
        await pilot.press("enter")
        await pilot.pause(0.5)
        feed.playing = False
        for _ in range(FRAMES):
            feed.advance(feed.pacing.length / FRAMES + 0.01)
            await frame(2)
        await showing(pilot.app, "The story")
        await frame(5)
    first, *rest = images
    first.save(
        PICTURES / "demo.gif", save_all=True, append_images=rest, duration=milliseconds, loop=0
    )


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TEAMRACE_HOME"] = home
        asyncio.run(stills(Path(home)))
        asyncio.run(comparison())
        asyncio.run(animation())
