"""`import teamrace`, as a script, a thread and a notebook use it."""

import json
import logging
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import teamrace
from support.mock_server import error, mock_server, tool_call
from support.tasks import BARKER_13

SMALL = {"params": {"n": 13}, "teams": 2, "team_size": 1, "agent_turns": 1}


@pytest.fixture
def server():
    with mock_server(lambda body: tool_call("submit", answer={"sequence": BARKER_13})) as running:
        yield running


def handlers():
    signals = [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    return signals, logging.getLogger("teamrace").handlers[:], logging.getLogger().handlers[:]


@pytest.mark.slow
async def test_a_race_runs_inside_a_running_loop_and_leaves_no_handler(server, tmp_path):
    before = handlers()
    run = teamrace.run("labs", server=server.url, out=tmp_path / "run", **SMALL)
    assert (run.status, run.path, run.best.score) == ("finished", tmp_path / "run", 169 / 12)
    assert json.loads(run.best.file.read_text()) == {"sequence": BARKER_13}
    assert [(team.team, team.best) for team in run.teams] == [(1, 169 / 12), (2, 169 / 12)]
    assert [event.type for event in run.events()].count("verdict") == 2
    assert handlers() == before


@pytest.mark.slow
def test_a_finished_run_is_resumed_from_a_thread(server):
    with ThreadPoolExecutor() as pool:
        run = pool.submit(teamrace.run, "labs", server=server.url, **SMALL).result()
        assert pool.submit(teamrace.resume, run, agent_turns="+1").result().usage.turns == 4
    assert teamrace.open_run(run.path.name).as_json() == run.as_json()
    assert teamrace.resume(run).usage.turns == 4


@pytest.mark.slow
def test_a_race_in_the_background_can_be_followed_and_stopped():
    release = threading.Event()
    with mock_server(lambda body: release.wait(60) and error(500, "late")) as silent:
        run = teamrace.start("labs", server=silent.url, **SMALL)
        first = next(e for e in run.events(follow=True) if e.type == "message")
        assert "Begin by writing" in first.text
        with pytest.raises(TimeoutError):
            run.wait(0.1)
        assert (run.status, run.stop().status, run.best) == ("running", "stopped", None)
        release.set()


@pytest.mark.slow
def test_a_run_that_fails_raises_with_what_it_had():
    with (
        mock_server(lambda body: error(401, "no key")) as locked,
        pytest.raises(teamrace.RunFailedError, match="TEAMRACE_API_KEY") as caught,
    ):
        teamrace.run("labs", server=locked.url, **SMALL)
    assert caught.value.run.status == "failed"


@pytest.mark.slow
def test_a_comparison_has_a_report(server):
    run = teamrace.compare("labs", params={"n": 13}, server=server.url, agents=2, agent_turns=1)
    assert [size["team_size"] for size in run.report()["sizes"]] == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: teamrace.run("lasb"), "Did you mean labs"),
        (lambda: teamrace.start("labs", team_sise=3), "team_sise is not a setting. Did you mean"),
        (lambda: teamrace.run("labs", teams=0), "teams cannot be 0"),
        (lambda: teamrace.compare("labs"), "needs a budget of agents"),
        (lambda: teamrace.open_run("absent"), "There is no run"),
        (lambda: teamrace.resume("absent"), "There is no run"),
        (lambda: teamrace.verify("labs", "absent.json"), "Cannot read absent.json"),
    ],
)
def test_a_mistake_raises_the_usual_message(mistake, message):
    with pytest.raises(teamrace.UserError, match=message):
        mistake()


def test_verify_gives_a_verdict(tmp_path):
    (answer := tmp_path / "a.json").write_text(json.dumps({"sequence": BARKER_13}))
    assert teamrace.verify("labs", answer, params={"n": 13}).score == 169 / 12
    wrong = teamrace.verify("labs", answer)
    assert not wrong.valid
    assert "exactly 40" in wrong.feedback


def test_importing_the_package_loads_none_of_the_engine():
    code = "import sys, teamrace; print(any(m.startswith('teamrace.engine') for m in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert all(getattr(teamrace, name).__doc__ for name in teamrace.__all__)
