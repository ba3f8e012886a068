import json
import signal
import subprocess

import pytest

from support.manual import example
from support.mock_server import mock_server, tool_call
from support.processes import TEAMRACE, free_port, started, teamrace, wait_until
from support.tasks import BARKER_13
from teamrace.engine.record.run_folder import RunFolder


def test_the_main_job_on_the_real_model(tiny, tmp_path):
    out = tmp_path / "run"
    first_race = example("README.md", "--model tiny").partition("\nteamrace ")[2].split()
    run = teamrace(*first_race, "--out", out, "--json")
    summary = json.loads(run.stdout)
    best = summary["best"]
    assert (run.returncode, summary["status"], summary["usage"]["turns"]) == (0, "finished", 12)
    assert best["score"] == max(team["best"] for team in summary["teams"])
    assert "new best" in run.stderr
    assert "not that the method does" in run.stderr
    assert "360 output tokens an agent" in run.stderr
    assert "too little" in run.stderr

    verdict = json.loads(teamrace("verify", "labs", best["file"], "--json").stdout)
    assert verdict["valid"]
    assert verdict["score"] == best["score"]

    events = [json.loads(line) for line in teamrace("export", out, "--events").stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    written = [
        call["arguments"].get("answer")
        for event in events
        if event["type"] == "turn" and event["reply"]["token_ids"]
        for call in event["reply"]["calls"]
    ]
    assert json.loads(teamrace("export", out, "--best").stdout) in written
    rows = [f"2,{team['best']},max,ok" for team in summary["teams"]]
    assert teamrace("export", out, "--scores").stdout.split()[1:] == rows
    assert json.loads(teamrace("attach", out, "--json").stdout) == summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labs --teams 0", "--teams cannot be"),
        ("lasb", "Did you mean labs?"),
        ("labs --model absent.gguf", "no model file absent.gguf"),
        ("labs --model cut.gguf", "cut.gguf is truncated"),
        ("labs --model tinny", "Did you mean tiny?"),
        ("--config race.toml", "team_sise is not a setting. Did you mean team_size?"),
        ("labs --server http://127.0.0.1:PORT/v1", "No server answers"),
        ("labs --broker mqtt://127.0.0.1:PORT", "Cannot connect to the broker"),
        ("labs --param n", "NAME=VALUE"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tiny, tmp_path, arguments, message):
    with tiny.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(3_000_000))
    (tmp_path / "race.toml").write_text('task = "labs"\nteam_sise = 3')
    words = arguments.replace("PORT", str(free_port())).split()
    run = teamrace("run", *words, "--out", "run", cwd=tmp_path)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr
    assert not (tmp_path / "run").exists()


def test_a_folder_that_holds_a_run_is_left_alone(tmp_path):
    RunFolder(tmp_path).start_log([])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = teamrace("run", "labs", "--out", tmp_path)
    assert run.returncode == 2
    assert "already holds a run" in run.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stop", signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_headless_run_can_be_stopped_and_keeps_its_best(tmp_path, how):
    out = tmp_path / "run"
    with mock_server(lambda body: tool_call("submit", answer={"sequence": BARKER_13})) as server:
        command = [TEAMRACE, "run", "labs", "--param", "n=13", "--server", server.url]
        with started([*command, "--out", out, "--json"], stdout=subprocess.PIPE) as run:
            wait_until(lambda: len(server.bodies) > 6)
            if how == "stop":
                assert "The run stopped" in teamrace("stop", out).stdout
            else:
                run.send_signal(how)
            summary = json.loads(run.communicate(timeout=60)[0])
    assert (run.returncode, summary["status"], summary["best"]["score"]) == (0, "stopped", 169 / 12)


@pytest.mark.slow
def test_a_run_under_nohup_outlives_a_hang_up(tmp_path):
    with mock_server(lambda body: tool_call("submit", answer={"sequence": BARKER_13})) as server:
        command = ["nohup", TEAMRACE, "run", "labs", "--param", "n=13", "--server", server.url]
        command += ["--teams", "1", "--team-size", "1", "--agent-turns", "8", "--json"]
        with started([*command, "--out", tmp_path / "run"], stdout=subprocess.PIPE) as run:
            wait_until(lambda: server.bodies)
            run.send_signal(signal.SIGHUP)
            summary = json.loads(run.communicate(timeout=120)[0])
    assert summary["status"] == "finished"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "code"), [(json.dumps({"sequence": BARKER_13}), 0), ("[]", 1), (None, 2)]
)
def test_verify_s_exit_code_is_its_verdict(tmp_path, content, code):
    if content:
        (tmp_path / "a.json").write_text(content)
    result = teamrace("verify", "labs", tmp_path / "a.json", "--param", "n=13", "--json")
    verdict = json.loads(result.stdout)
    assert (result.returncode, verdict["valid"]) == (code, code == 0)
    assert verdict["feedback"]
