"""The next round, a "what if" and a question, from a run's screens."""

import pytest

import teamrace
from support.mock_server import mock_server, stream, tool_call
from support.screens import showing, shown, type_in
from support.scripted import until
from support.server_race import race
from support.tasks import write_task
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui.app import TeamraceApp

pytestmark = [pytest.mark.usefixtures("fresh_home"), pytest.mark.slow]


def script(body):
    """Each round's agent submits 3 and then 5, or with a head start, 8."""
    if "has a question for you" in str(body["messages"]):
        return stream({"content": f"[bold]Answer to {body['messages'][-1]['content'][-6:]}"})
    if "An earlier" in body["messages"][0]["content"]:
        return tool_call("submit", answer={"value": 8})
    return tool_call("submit", answer={"value": 1 + len(body["messages"])})


async def test_a_finished_run_is_asked_and_branched_from(tmp_path):
    with mock_server(script) as server:
        await race(tmp_path, server, task=write_task(tmp_path), agent_turns=2, rounds=2)
        first = RunFolder(tmp_path / "run")
        app = TeamraceApp(first)
        async with app.run_test(size=(80, 24)) as pilot:
            await showing(app, "The run finished")
            await pilot.press("escape", "g")
            await showing(app, "round 2 of 2")
            await pilot.press("A")
            await showing(app, "Ask agent 1 of team 1", "esc Back  f1 Help")
            assert "q Leave" not in shown(app)  # Here it would type a letter.
            for question in ("Why 8?", "Sure ?"):
                await type_in(pilot, question)
                await pilot.press("enter")
                await showing(app, f"[bold]Answer to {question}")
            assert "Why 8?" in str(server.bodies[-1]["messages"])

            await pilot.press("escape", "r")
            await showing(app, "N starts the next round")
            await pilot.press("N")
            await showing(app, "New teams start from the best")
            await type_in(pilot, "Think big.")
            await pilot.press("enter")
            await showing(app, "Agents start from the best of run")
            await pilot.press("enter")
            await showing(app, "The run finished")
            assert server.bodies[-1]["messages"][0]["content"].endswith("Think big.")
            await pilot.press("escape", "G")
            await showing(app, "A run: 8", "B this run: 8, from the best of run")
            await pilot.press("P")
            await showing(app, "Length")
            await pilot.press("enter")
            await showing(app, "The idea", "Agents start from an earlier answer, which scores 8.")
            await pilot.press("enter", "h")
            await showing(app, "└ echo-", "It started from the best of run.")
        assert not first.state().teams[0].helped

        replay = ReplayFeed(first)
        replay.playing = False
        replay.jump_to_next_best()
        app = TeamraceApp(replay)
        async with app.run_test(size=(80, 24)) as pilot:
            await until(lambda: replay.state and replay.state.best)
            await pilot.press("W")
            await showing(app, "the team's best")
            await type_in(pilot, "4")
            await pilot.press("enter")
            await showing(app, "There is no team 4")
            await type_in(pilot, "1")
            await pilot.press("enter")
            await showing(app, "What if: start from submission 1 of team 1 in run")
            await pilot.press("ctrl+s")
            await showing(app, "which scores 3")
            assert "Before the race" in shown(app)
            await pilot.press("enter")
            await until(lambda: app.folder)
        assert teamrace.open_run(app.folder.path).wait().best.score == 8
