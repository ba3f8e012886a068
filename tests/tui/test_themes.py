import codecs

import pytest
from textual.color import Color

from support.screens import showing
from teamrace.tui import themes
from teamrace.tui.app import TeamraceApp
from teamrace.tui.demo import demo_feed

pytestmark = pytest.mark.usefixtures("fresh_home")


def write_theme(name, data):
    themes.users_folder().mkdir(parents=True, exist_ok=True)
    (themes.users_folder() / f"{name}.toml").write_bytes(data)


def luminance(colour):
    """As WCAG 2 defines it."""
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
        for c in Color.parse(colour).normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize(
    ("name", "least"),
    [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7), ("projector", 7)],
)
def test_every_ink_stands_out_from_the_background(name, least):
    palette = themes.load_themes()[0][name]
    inks = palette.colours.model_dump(exclude={"background", "surface", "panel"}).values()
    assert len(set(palette.teams)) >= 10
    for ink in [*inks, *palette.teams]:
        low, high = sorted(map(luminance, (ink, palette.colours.background)))
        assert high / low >= least, ink


async def test_a_user_s_theme_loads_and_a_bad_one_is_explained():
    write_theme("Mine", codecs.BOM_UTF8 + b'Base = "Light"\r\n[Colors]\r\nAccent = "Teal"\r\n')
    write_theme("bad", b'[colours]\naccent = "#12"')
    app = TeamraceApp(demo_feed())
    async with app.run_test(size=(160, 30), notifications=True):
        await showing(app, "Team 1", "#12")
        app.theme = "mine"
    assert (app.palettes["mine"].colours.accent, app.palettes["mine"].dark) == ("#008080", False)
    assert TeamraceApp().theme == "mine"


async def test_no_color_leaves_only_greys(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = TeamraceApp(feed := demo_feed())
    feed.seek(feed.whole.raced)
    async with app.run_test(size=(120, 30)):
        await showing(app, "▸ Team 1", "finished", " ★")
        strips = app.screen._compositor.render_strips()
    colours = [
        c
        for strip in strips
        for part in strip
        if part.style
        for c in (part.style.color, part.style.bgcolor)
        if c
    ]
    assert colours
    assert all(len({*colour.get_truecolor()}) == 1 for colour in colours)
