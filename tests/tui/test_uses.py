"""The three uses of the app: exploring, debugging and demonstrating."""

import asyncio
import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from textual.widgets import Input

from support.mock_server import mock_server, stream, tool_call
from support.processes import TEAMRACE, teamrace, wait_until
from support.screens import click_on, form_app, matches_snapshot, showing, shown, type_in
from support.scripted import Race, call, steps, until
from support.tasks import BARKER_13, write_repository, write_task
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.remote_feed import RemoteFeed, find_run
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.app import TeamraceApp
from teamrace.tui.demo import demo_feed
from teamrace.tui.screens.actions import actions_of

pytestmark = pytest.mark.usefixtures("fresh_home")


def explorer(turn):
    if turn == 1:
        return "forum_post", {"title": "A needle", "body": "# Plan\n- flip **one** sign"}
    return "submit", {"answer": {"sequence": BARKER_13 if turn else [1] * 13}}


@pytest.fixture
async def explored(tmp_path, monkeypatch):
    """A finished run, in which each agent submits, posts and then submits a better answer."""

    def script(speaker, turn, request):
        name, arguments = explorer(turn)
        return call(name, **arguments)

    monkeypatch.chdir(tmp_path)
    return await Race(tmp_path, script, params={"n": 13}, team_size=2, agent_turns=3)


@contextlib.asynccontextmanager
async def looking_around(race):
    async with TeamraceApp(race.folder).run_test(size=(120, 36)) as pilot:
        await showing(pilot.app, "The run finished")
        await pilot.press("escape")
        yield pilot


@pytest.mark.slow
async def test_a_race_is_set_up_in_the_form_and_resumed_with_more_budget():
    def script(body):
        name, arguments = explorer(sum(each["role"] == "assistant" for each in body["messages"]))
        return tool_call(name, **arguments)

    app = form_app()
    with mock_server(script) as server:
        async with app.run_test(size=(120, 36)) as pilot:
            await showing(app, "Set up a race")
            for name, value in {"server": server.url, "params": "n=13", "agent_turns": "2"}.items():
                app.screen.query_one(f"#{name}", Input).value = value
            await click_on(pilot, "Start the race")
            await showing(app, "The best answer is in")
            await pilot.pause()
            await click_on(pilot, "Resume")
            await showing(app, "100% is spent")
            app.screen.query(Input)[1].value = "+1"
            await pilot.press("enter")
            await showing(app, "Best score 14.08")


@pytest.mark.slow
async def test_the_forum_is_shown_as_markdown_and_can_be_searched(explored):
    async with looking_around(explored) as pilot:
        await pilot.press("f")
        await showing(pilot.app, "A needle", "• flip one sign")
        await pilot.press("slash")
        await type_in(pilot, "NEEDLE")
        await showing(pilot.app, "4 found")


@pytest.mark.slow
async def test_the_plot_can_be_against_tokens(explored):
    async with looking_around(explored) as pilot:
        await pilot.press("x")
        await showing(pilot.app, "output tokens")


@pytest.mark.slow
async def test_the_best_is_drawn_compared_and_saved(explored, tmp_path):
    async with looking_around(explored) as pilot:
        await pilot.press("b")
        await showing(pilot.app, "+++++--++-+-+", "best 2 of 2")
        await click_on(pilot, "3 Diff")
        await showing(pilot.app, '+  "sequence": [1, 1, 1, 1, 1, -1')
        await pilot.press("s", "s")
        await until(lambda: len([*tmp_path.glob("best-labs-14.0833*.json")]) == 2)
    saved = [json.loads(file.read_text()) for file in tmp_path.glob("best-*.json")]
    assert saved == [{"sequence": BARKER_13}] * 2


@pytest.mark.slow
async def test_the_list_of_runs_replays_one_and_starts_again_from_it(explored):
    async with looking_around(explored) as pilot:
        await pilot.press("h")
        await showing(pilot.app, "✓ finished", "14.0833")
        await pilot.press("p")
        await showing(pilot.app, "■ replay", "14.0833")
        await pilot.press("h")
        await showing(pilot.app, "✓ finished")
        await pilot.press("a")
        await showing(pilot.app, "n=13", "3 turns an agent")


@pytest.mark.slow
async def test_steering_is_logged_and_marks_the_team(tmp_path):
    async with Race(
        tmp_path, lambda *_: asyncio.Future(), teams=3, team_size=2, agent_turns=5
    ) as race:
        app = TeamraceApp(race.folder)
        async with app.run_test(size=(160, 40)) as pilot:
            await click_on(pilot, "space Pause")
            await showing(app, "paused", "Continue")
            await pilot.press("m", "enter")
            await showing(app, "no title")
            await type_in(pilot, "Try symmetry")
            await pilot.press("enter")
            await showing(app, "you ✉ Try symmetry", "helped")
            await click_on(pilot, "Team 2 ·")
            await pilot.press("X", "right", "enter")
            await showing(app, "Team 2 · – stopped")
            await pilot.press("plus")
            app.screen.query(Input)[1].value = "+5"
            await pilot.press("enter")
            await until(
                lambda: (
                    race.state.teams[2].spec.turns == 10
                    and app.screen.is_current
                    and not app.screen.is_modal
                )
            )
            await pilot.press("ctrl+p", *"contin")
            await showing(app, "Continue the run")
            await pilot.press("enter")
            await until(lambda: race.state.phase == "running")
    assert [team.helped for team in race.state.teams] == [True, True, False]


@contextlib.asynccontextmanager
async def debugging(tmp_path):
    """One paused agent, on a task whose scorer has the wrong sign and trips on a missing key."""
    scorer = "def score(answer):\n    return -answer['value']\n"
    script = steps(
        call("write_file", path="notes.py", content="x = 'kept'")
        + call("submit", answer={"value": 1}),
        call("submit", answer={"value": 5}),
        call("submit", answer={"vale": 2}),
        call("submit", answer={"value": 3}),
    )
    task = write_task(tmp_path, scorer, 'goal = "max"\nfloor = -9\n')
    async with (
        Race(tmp_path, script, task=task, agent_turns=4, debug=True) as race,
        TeamraceApp(race.folder).run_test(size=(120, 36)) as pilot,
    ):
        await showing(pilot.app, "1 ‖ paused", "Begin by writing", "n Step")
        yield race, pilot


async def run_to_the_breakpoint(race, pilot):
    await pilot.press("k", "space")
    await click_on(pilot, "Set")
    await until(lambda: race.state.breakpoints == ["invalid"] and not pilot.app.screen.is_modal)
    await pilot.press("space")
    await showing(pilot.app, "Paused at an invalid verdict", "4 ‖ paused")


@pytest.mark.slow
async def test_a_step_takes_one_turn_and_its_files_can_be_read(tmp_path):
    async with debugging(tmp_path) as (_, pilot):
        await pilot.press("n")
        await showing(pilot.app, "1 ✓ -1", "2 ‖ paused")
        await pilot.press("o")
        await showing(pilot.app, "notes.py", "x = 'kept'")


@pytest.mark.slow
async def test_a_breakpoint_stops_at_a_failing_scorer_and_the_turn_can_be_inspected(tmp_path):
    async with debugging(tmp_path) as (race, pilot):
        await run_to_the_breakpoint(race, pilot)
        await pilot.press("4")
        await showing(pilot.app, "KeyError: 'value'", "score.py", " cached, ")
        await pilot.press("3")
        await showing(pilot.app, "<tool_call>")
        await pilot.press("2")
        await showing(pilot.app, "Valid. The score is -5.0")


@pytest.mark.slow
async def test_a_mended_scorer_s_scores_count_once_they_are_adopted(tmp_path):
    async with debugging(tmp_path) as (race, pilot):
        await run_to_the_breakpoint(race, pilot)
        mended = "def score(answer):\n    return answer.get('value', 0)\n"
        Path(race.config.task, "score.py").write_text(mended)
        await pilot.press("R")
        await showing(pilot.app, "3 of 3 changed", "-5          5  changed", "Use these scores")
        assert race.state.best.score == -1
        await pilot.press("a")
        await until(lambda: race.state.best.score == 5)
        await pilot.press("space")
        await showing(pilot.app, "Best score 5,")
    assert "best score is now 5.0" in race.model.heard()[-1]
    assert [v.score for v in race.events("verdict")] == [-1, -5, None, 1, 5, 0, 3]


@pytest.mark.slow
def test_a_repository_can_be_debugged_with_a_shell_in_the_sandbox(tmp_path):
    repo, run = write_repository(tmp_path, {"cost": "10"}), RunFolder(tmp_path / "run")
    with mock_server([]) as server:
        command = [
            TEAMRACE,
            "debug",
            repo,
            "--goal",
            "g",
            "--score",
            "cat cost",
            "--server",
            server.url,
        ]
        with subprocess.Popen(
            [*command, "--out", run.path, "--headless"], stdout=subprocess.DEVNULL
        ) as engine:
            try:
                wait_until(
                    lambda: (
                        run.log_file.exists() and run.state().teams[0].agents[0].doing == "paused"
                    )
                )
                ours, theirs = pty.openpty()
                with subprocess.Popen([TEAMRACE, "shell", run.path], stdin=theirs, stdout=theirs):
                    heard = b""
                    while b"$ " not in heard:
                        heard += os.read(ours, 1000)
                    os.write(ours, f"cat cost {run.log_file} > seen 2>&1; exit\n".encode())
            finally:
                engine.terminate()
    seen = (run.workspace(1, 1) / "seen").read_text()
    assert seen.startswith("10cat: ")
    assert "SQLite" not in seen
    assert run.state().teams[0].helped
    assert not server.bodies


@pytest.mark.slow
async def test_a_run_that_has_ended_can_be_scored_again(tmp_path):
    task = write_task(tmp_path)
    script = steps(*(call("submit", answer={"value": value}) for value in (1, 9)))
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    Path(task, "score.py").write_text("def score(a):\n    return mistyped\n")
    assert "The scorer now fails" in teamrace("rescore", race.folder.path, "--apply").stderr
    Path(task, "score.py").write_text(
        "def score(a):\n    return 1 if a['value'] < 5 else 'Too large.'\n"
    )
    assert "1 of 2 verdicts changed" in teamrace("rescore", race.folder.path).stdout
    assert race.state.best.score == 9
    teamrace("rescore", race.folder.path, "--apply")
    assert (race.state.status, race.state.best.score) == ("finished", 1)


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_demo(size):
    feed = demo_feed()
    feed.playing = False
    app = TeamraceApp(feed)
    async with app.run_test(size=size) as pilot:
        await showing(app, "‖ 1m30s left")
        for step in feed.whole.history:
            await pilot.press("n")
            await until(lambda step=step: feed.state.best_score == step.score)
        screens = {"live": [], "lineage": ["l"], "forum": ["f"], "best": ["b"], "plot": ["g"]}
        screens |= {"compare": ["v"]}
        screens |= {"team": ["escape", "z"], "agent": ["z"], "help": ["question_mark"]}
        for name, keys in screens.items():
            await pilot.press(*keys)
            await matches_snapshot(pilot, f"{name}-{size[0]}x{size[1]}")
            assert name == "help" or feed.whole.config.label in shown(app)
        await pilot.press("escape", "escape", "escape", *["comma"] * 20)
        await until(lambda: feed.state.best is None)
        await pilot.press(*["plus"] * 6, "space")
        await showing(app, "■ replay 300×")
    assert feed.state == feed.whole


async def test_every_action_is_in_the_help_and_the_palette():
    app = TeamraceApp(demo_feed())
    async with app.run_test(size=(120, 60)) as pilot:
        await showing(app, "Team 1")
        actions = list(actions_of(app.screen))
        commands = [command.title for command in app.get_system_commands(app.screen)]
        assert (
            {"Zoom", "Forum", "Next best", "Leave"}
            <= {action.description for action in actions}
            <= {*commands}
        )
        await pilot.press("question_mark")
        await showing(app, *(action.tooltip for action in actions))
        await click_on(pilot, "Read this team's forum")
        await showing(app, "Team 1's forum")


async def test_one_key_joins_the_live_run_from_its_replay(tmp_path):
    async with Race(tmp_path, lambda *_: asyncio.Future()) as race:
        app = TeamraceApp(ReplayFeed(race.folder))
        async with app.run_test(size=(120, 30)) as pilot:
            await showing(app, "replay", "Join live")
            await pilot.press("j")
            await showing(app, "space Pause")
            assert "replay" not in shown(app)


@pytest.mark.slow
@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
async def test_a_viewer_with_only_the_broker_sees_it_all_and_can_change_nothing(
    tmp_path, request, broker
):
    async def script(speaker, turn, request):
        await (go.wait() if turn == 150 else asyncio.sleep(0))
        if turn in (0, 150):
            return call("submit", answer={"value": turn + speaker.agent})
        return call("forum_post", title=f"post {turn}", body="")

    go, url = (
        asyncio.Event(),
        request.getfixturevalue("mosquitto").url if broker == "mosquitto" else None,
    )
    shape = {"team_size": 2, "agent_turns": 151, "broker": url}
    async with Race(tmp_path, script, task=write_task(tmp_path), **shape) as race:
        await until(lambda: race.state.spent.turns == 300)
        contact = race.folder.contact()
        feed = RemoteFeed(contact.broker, await find_run(contact.broker, None), None)
        app = TeamraceApp(feed)
        async with app.run_test(size=(120, 30)) as pilot:
            await showing(app, "Running best 2", "read-only")
            await pilot.press("space", "s", "f")
            await showing(app, "298 posts", "post 149")
            assert app.screen.query_one("Rows").option_count == 298
            await pilot.press("b")
            await showing(app, '"value": 2')
            assert race.state.phase == "running"
            await pilot.press("escape")
            go.set()
            await showing(app, "Running best 152", "finished")
    assert feed.state == race.state


@pytest.mark.slow
async def test_thinking_streams_into_an_agent_s_screen(tmp_path):
    async def reply(request, on_text):
        while True:
            on_text("pondering ")
            await asyncio.sleep(0.05)

    race = Race(tmp_path, None)
    opened = race.model.open
    race.model.open = lambda *arguments: mock.Mock(wraps=opened(*arguments), reply=reply)
    async with race:
        app = TeamraceApp(race.folder)
        async with app.run_test(size=(100, 30)) as pilot:
            await showing(app, "a1 ✎", "pondering")
            await pilot.press("z", "z")
            await showing(app, "Transcript", "✎ pondering pondering")


@pytest.mark.slow
def test_the_live_demo_is_a_real_race_with_a_labelled_nudge(tmp_path):
    with mock_server(lambda body: stream({"content": "hm"})) as server:
        teamrace(
            "demo", "--live", "--server", server.url, "--agent-turns", 1, "--out", tmp_path / "r"
        )
    state = RunFolder(tmp_path / "r").state()
    assert (state.config.agents, state.config.time, state.spent.turns) == (4, 600, 4)
    assert "nudged" in state.config.label
    assert "list the forum" in str(server.bodies[0])
