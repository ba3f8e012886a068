"""The app asks before a task gets anything of the user's."""

import pytest
from textual.widgets import Input

import teamrace
from support.mock_server import mock_server, tool_call
from support.processes import wait_until
from support.screens import click_on, form_app, showing
from support.tasks import write_task
from teamrace.tui.app import TeamraceApp

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]

WANTS_THE_GPU = 'goal = "max"\nfloor = 0\ngpu = true\n'


async def test_a_check_asks_in_plain_text_and_enter_alone_allows_nothing(tmp_path):
    toolchain = f'toolchain = "touch {tmp_path}/ran # [b]x\\u001b"'
    task = write_task(tmp_path, toml=WANTS_THE_GPU + toolchain)
    app = form_app()
    async with app.run_test(size=(80, 24)) as pilot:
        await showing(app, "6 agents")
        app.screen.query_one("#own_task", Input).value = task
        await pilot.press("ctrl+r")
        await showing(app, "Allow this?", "Use the GPU", "[b]x\\x1b")
        await pilot.press("enter")
        await showing(app, "Set up a race")
        assert not (tmp_path / "ran").exists()
        await pilot.press("ctrl+r")
        await showing(app, "Allow this?")
        await pilot.press("right", "enter")
        await showing(app, "echo: failed")
    assert (tmp_path / "ran").exists()


async def test_a_long_list_is_shown_from_its_first_line(tmp_path):
    task = write_task(tmp_path, toml=f"{WANTS_THE_GPU}env = {[f'V{n}_' for n in range(30)]}")
    app = form_app()
    async with app.run_test(size=(80, 24)) as pilot:
        await showing(app, "6 agents")
        app.screen.query_one("#own_task", Input).value = task
        await pilot.press("ctrl+r")
        await showing(app, "Allow this?")
        await pilot.wait_for_scheduled_animations()
        await showing(app, "asks to:", "V0_")
        await pilot.press("end")
        await showing(app, "Use the GPU", "Go back")


async def test_a_start_asks_and_then_races(tmp_path):
    task = write_task(tmp_path, toml=WANTS_THE_GPU)
    with mock_server(lambda body: tool_call("submit", answer={"value": 3})) as server:
        app = form_app()
        async with app.run_test(size=(120, 36)) as pilot:
            await showing(app, "6 agents")
            values = {"own_task": task, "server": server.url, "teams": "1", "agent_turns": "1"}
            for name, value in values.items():
                app.screen.query_one(f"#{name}", Input).value = value
            await showing(app, "1 team")
            await pilot.press("ctrl+s")
            await showing(app, "Allow this?", "Use the GPU")
            await pilot.press("right", "enter")
            await showing(app, "Team 1")
        wait_until(lambda: not app.folder.engine_alive())
    assert app.folder.state().best.score == 3


async def test_a_resume_asks_for_what_the_task_has_added(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up")
    task = write_task(tmp_path, toml=WANTS_THE_GPU)
    with mock_server(lambda body: tool_call("submissions")) as server:
        teamrace.run(task, server=server.url, teams=1, team_size=1, agent_turns=1, trust=True)
    write_task(tmp_path, toml=f'{WANTS_THE_GPU}env = "MY_TOKEN"')
    app = TeamraceApp()
    async with app.run_test(size=(120, 36)) as pilot:
        await showing(app, "echo")
        await pilot.press("r")
        await showing(app, "Allow this?", "your variable MY_TOKEN")
        await click_on(pilot, "Allow")
        await showing(app, "Resume the run")
