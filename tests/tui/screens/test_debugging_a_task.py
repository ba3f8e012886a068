"""Edit a task from its run's screens, and see the effect."""

import asyncio
import contextlib
from pathlib import Path

import pytest

from support.mock_server import mock_server, tool_call
from support.screens import showing, type_in
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.client.launch import start_detached
from teamrace.engine.client.new_run import prepare_run
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.run_config import RunConfig
from teamrace.tui.app import TeamraceApp
from teamrace.tui.screens.actions import actions_of

pytestmark = [pytest.mark.usefixtures("fresh_home"), pytest.mark.slow]


@pytest.fixture
def editor(monkeypatch):
    """It sets $EDITOR to a sed script. A test's app has no terminal to hand over."""
    monkeypatch.setattr(TeamraceApp, "suspend", lambda app: contextlib.nullcontext())
    return lambda script: monkeypatch.setenv("VISUAL", f"sed -i '{script}'")


async def test_an_own_answer_is_judged_again_after_each_edit_of_the_scorer(tmp_path, editor):
    scorer = "def score(answer):\n    print('got', answer)\n    return 2 * answer['value']\n"
    task = write_task(tmp_path, scorer)
    race = Race(tmp_path, lambda *_: call("submit", answer={"value": 1}), task=task, debug=True)
    async with race, (app := TeamraceApp(race.folder)).run_test() as pilot:
        await showing(app, "1 ‖ paused")
        await pilot.press("n")
        await showing(app, "2 ‖ paused")
        await pilot.press("u")
        await showing(app, "3 ‖ paused", "turn 1 taken again")
        await pilot.press("O")
        await type_in(pilot, "absent.json")
        await pilot.press("enter")
        await showing(app, "Cannot read absent.json")
        await type_in(pilot, '{"value": 21}')
        await pilot.press("enter")
        await showing(app, "The score is 42.0", "got {'value': 21}")
        editor("s/2 \\*/3 */")
        await pilot.press("S")
        await showing(app, "The score is 63.0")
        assert race.state.best.score == 2
        await pilot.press("escape")
        editor("s/3 \\*/4 */")
        await pilot.press("S")
        await showing(app, "2 of 2 changed")


async def test_the_agent_restarts_with_the_edited_text(tmp_path, editor):
    task = write_task(tmp_path)
    with mock_server(lambda body: tool_call("submissions")) as server:
        config = RunConfig(task=task, team=[{"size": 1}], debug=True, server=[server.url])
        first = await asyncio.to_thread(lambda: start_detached(prepare_run(config, Prompter())))
        async with (app := TeamraceApp(first)).run_test() as pilot:
            await showing(app, "1 ‖ paused")
            Path(task, "task.md").write_text("Give a large value.")
            await showing(app, "task.md has changed")
            editor("s/large/huge/")
            await pilot.press("E")
            await showing(app, "Restart the agent?")
            await pilot.press("enter")
            await until(lambda: app.folder != first)
            await showing(app, "1 ‖ paused")
            await pilot.press("n")
            await until(lambda: server.bodies)
    assert "Give a huge value." in server.bodies[0]["messages"][0]["content"]
    assert first.state().status == "stopped"
    assert app.folder.state().config.seed == config.seed


async def test_a_built_in_task_cannot_be_edited(tmp_path):
    race = Race(tmp_path, lambda *_: "", debug=True)
    async with race, (app := TeamraceApp(race.folder)).run_test():
        await showing(app, "1 ‖ paused")
        offered = {action.description for action in actions_of(app.screen)}
    assert {"Restart", "Try an answer"} <= offered
    assert not offered & {"Edit the text", "Edit the scorer"}
