"""The three ways in, and the form that they end on."""

import asyncio
import contextlib

import pytest
from textual.widgets import Input

from support.drafts import DRAFT, SENTENCE, SUBMIT, write_items, writing
from support.mock_server import mock_server
from support.screens import form_app, showing, shown, type_in
from support.scripted import Race
from support.tasks import write_files, write_task
from teamrace.engine.record.listing import latest_run
from teamrace.tui.app import TeamraceApp

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]


def use_editor(monkeypatch, app, command):
    monkeypatch.setenv("VISUAL", command)
    monkeypatch.setattr(app, "suspend", contextlib.nullcontext)  # A pilot has no terminal.


async def test_a_newcomer_is_offered_an_example_the_full_form_and_the_demo():
    app = TeamraceApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await showing(app, "teams of AI agents", "Watch the demo", "Describe your own problem")
        await pilot.press("down", "enter")
        await showing(app, "16 of 16", "circle-packing: ")
        await pilot.press("enter")
        await showing(app, "Circles in a square", "Start the race")
        assert app.focused.id == "start"
        assert "Instructions" not in shown(app)
        await pilot.press("ctrl+f")
        await showing(app, "Instructions")
        await pilot.press("escape")
        await showing(app, "Watch the demo")
        await pilot.press("enter")
        await showing(app, "The idea", "a large hosted model")


async def test_a_problem_is_described_drafted_changed_and_ends_on_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    change = writing({"starter/answer.json": '{"pack": ["tent"]}'})
    app = TeamraceApp()
    use_editor(monkeypatch, app, "sed -i s/The.value/[b]Worth/")
    with mock_server([writing(DRAFT), SUBMIT, change, SUBMIT]) as server:
        async with app.run_test(size=(120, 36)) as pilot:
            await showing(app, "Watch the demo")
            await pilot.press("o")
            await showing(app, "Draft the task")
            await pilot.press("ctrl+s")
            await showing(app, "The problem is not described")
            app.focused.text = SENTENCE
            await pilot.press("enter")
            await type_in(pilot, str(write_items(tmp_path)))
            app.screen.query_one("#server", Input).value = server.url
            await pilot.press("enter")
            await showing(app, "Is this your problem?")  # The transcript has the summary too.
            await showing(app, "Maximised: The value in the bag", "The starter scores 14.5")
            await type_in(pilot, "Start from the tent")
            with open(latest_run().lock(patience=60)):  # An engine that is slow to close holds it.
                await pilot.press("enter")
                await asyncio.sleep(1)
            await showing(app, "Is this your problem?", "The starter scores 30")
            await pilot.press("escape")
            await showing(app, "turn 4", "Start from the tent", "4 ✓ passed")
            assert "The score is" not in shown(app)
            await pilot.press("escape")
            await showing(app, "Team 1 ★ passed", "a1 ✓ ")
            assert "best" not in shown(app).lower()
            await pilot.press("r")
            await showing(app, "Is this your problem?")
            await pilot.press("ctrl+e")
            await showing(app, "Maximised: [b]Worth in the bag")
            assert not (tmp_path / "my-task").exists()
            await pilot.press("enter")
            await showing(app, "Start the race", "[b]Worth in the bag", "server is checked")
            assert app.focused.id == "start"
            config = app.screen.query_one("SetupForm").config()
    assert config.task == str(tmp_path / "my-task")
    assert config.server == [server.url]
    assert config.drafting is None


async def test_the_form_remembers_the_last_task_and_follows_its_edits(tmp_path, monkeypatch):
    task = write_task(tmp_path)
    server = "http://127.0.0.1:1/v1"
    await Race(tmp_path, lambda *_: "", task=task, server=server, agent_turns=1)
    app = form_app()
    use_editor(monkeypatch, app, "sed -i s/Give.a.value/Say.a.number/")
    async with app.run_test(size=(120, 36)) as pilot:
        await showing(app, "Give a value.", server, "6 agents")
        await pilot.press("ctrl+e")
        await showing(app, "Say.a.number")
        write_files(tmp_path / "echo", {"task.toml": 'goal = "min"\nfloor = 9'})
        await showing(app, "Lower is better")
