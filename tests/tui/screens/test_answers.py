"""Two answers side by side, and how the best was found."""

import pytest

from support.screens import showing, shown
from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.viewing.story import story_of
from teamrace.tui.app import TeamraceApp
from teamrace.tui.story.web_page import story_page

pytestmark = [pytest.mark.usefixtures("fresh_home"), pytest.mark.slow]

SCORER = """\
def score(answer):
    value = answer["value"]
    return "It is negative." if value < 0 else (value, "", {"text": f"drawn {value}"})
"""
PROGRAM = "import json\njson.dump({'value': 40}, open('a.json', 'w'))  # <b>search</b>\n"


async def test_answers_are_compared_and_the_best_comes_with_its_program(tmp_path):
    reply = call("write_file", path="solve.py", content=PROGRAM)
    reply += call("shell", command="python solve.py") + call("submit", path="a.json")
    reply += call("write_file", path="solve.py", content="print('later')")
    reply += call("shell", command="python solve.py later")
    reply += call("submit", answer={"value": 7}) + call("submit", answer={"value": -1})
    task = write_task(tmp_path, SCORER)
    first = await Race(tmp_path / "first", steps(reply), task=task, agent_turns=1)

    page = story_page(story_of(first.folder, first.state))
    assert "&lt;b&gt;search&lt;/b&gt;" in page
    assert "<pre>python solve.py</pre>" in page
    async with (app := TeamraceApp(first.folder)).run_test() as pilot:
        await showing(app, "The run finished", "drawn 40", "Found by solve.py", "import json")
        await pilot.press("b")
        await showing(app, "best 1 of 1")
        await pilot.press("4")
        await showing(app, "ran this before it submitted", "<b>search</b>")
        await pilot.press("v")
        await showing(app, "The left one scores better, by 33.", "drawn 40", "No picture was kept")
        await pilot.press("d")
        await showing(app, "drawn 7")
        await pilot.press("3")
        await showing(app, '-  "value": 40', '+  "value": 7')
        await pilot.press("2", "down")
        await showing(app, "It is negative.", '"value": -1', '"value": 40')

    second = Race(
        tmp_path / "second", steps(call("submit", answer={"value": 23})), task=task, agent_turns=1
    )
    second.earlier = first.folder
    await second
    async with (app := TeamraceApp(second.folder)).run_test(size=(100, 40)) as pilot:
        await showing(app, "No team beat the head start", "drawn 40")
        await pilot.press("b")
        await showing(app, "40.0 · the head start", "drawn 40")
        await pilot.press("e")
        await showing(app, "The story", "drawn 40", "It is the best of the run")
        await pilot.press("v")
        await until(lambda: "drawn 23" in shown(app))
        assert "the head start: 40" in shown(app)
