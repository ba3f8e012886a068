import asyncio
import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time

import llama_cpp
import psutil
import pytest

from support import kills
from support.mock_server import mock_server, tool_call
from support.processes import TEAMRACE, is_alive, teamrace, wait_until
from support.scripted import Race, call, steps, until
from support.tasks import write_repository, write_task
from teamrace.engine.record import clock
from teamrace.engine.record.log import FORMAT, Query
from teamrace.engine.record.recorder import Recorder
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.viewing.turns import exact_prompt, turns_of
from teamrace.verifiers.common.app_folders import cache_folder
from teamrace.verifiers.common.errors import UserError

SOLO = ["--teams", 1, "--team-size", 1]


@pytest.mark.slow
def test_twenty_kills_lose_nothing_and_double_nothing(tmp_path):
    kills.kill_and_resume(tmp_path, kills=20, seed=1)
    assert RunFolder(tmp_path / "run").state().teams[0].agents[0].contexts > 1


@pytest.mark.slow
async def test_an_engine_that_dies_before_any_one_event_goes_on_from_there(tmp_path, monkeypatch):
    """Each call has then had its effect, and the log does not say so yet."""
    emit, seen = Recorder.emit, set()

    async def dying(recorder, *batch):
        event = batch[-1]
        key = event.type, getattr(event, "tool", None)
        if event.agent == 1 and event.type != "turn" and key not in seen:
            seen.add(key)
            race.stop.set()
            await asyncio.Future()
        return await emit(recorder, *batch)

    def script(speaker, turn, request):
        return "".join(call(name, **arguments) for name, arguments in kills.calls_of(0))

    monkeypatch.setattr(Recorder, "emit", dying)
    task = write_task(tmp_path, files={"starter/edits.txt": "|"})
    race = Race(tmp_path, script, task=task, team_size=2, agent_turns=1)
    await race
    while race.state.status == "stopped":
        await race.resumed()
    assert race.state.status == "finished"
    assert len(seen) >= 12
    assert kills.audit(race.folder, race.events()) >= 1


@pytest.mark.slow
async def test_a_finished_run_goes_on_only_with_more_budget(tmp_path):
    script = steps(call("forum_post", title="kept", body="b"), call("forum_list"), "", "", "")
    race = await Race(tmp_path, script, team_size=2, agent_turns=1)
    for budget in ({}, {"time": "2h"}, {"agent_turns": "1"}):
        with pytest.raises(UserError, match="spent its agent_turns, 1"):
            await race.resumed(**budget)
    with pytest.raises(UserError, match="no dollars to add to"):
        await race.resumed(dollars="+1")
    await race.resumed(agent_turns="2")
    assert race.results()[-1].count("kept") == 2
    assert race.results()[-1].count("[unread]") == 1
    await race.resumed(agent_turns="+3")
    assert (race.state.status, race.state.spent.turns) == ("finished", 10)


@pytest.mark.slow
async def test_time_stopped_is_not_charged(tmp_path, monkeypatch):
    race = await Race(tmp_path, lambda *_: asyncio.Future(), time=0.5)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 86_400)
    await race.resumed(time="+0.5")
    assert race.state.status == "finished"
    assert 1 <= race.state.elapsed() < 60


def test_time_asleep_is_not_charged(monkeypatch):
    readings = iter([0, 0.5, 3600, 3600.25, 3700])
    monkeypatch.setattr(clock.time, "monotonic", lambda: next(readings))
    watch = clock.Clock(10)
    watch.running = True
    assert [watch.read() for _ in range(3)] == [10.5, 11.5, 11.75]
    watch.running = False
    assert watch.read() == 11.75


def test_a_local_model_reads_the_same_tokens_after_a_resume(tiny, tmp_path):
    def run(*arguments):
        summary = json.loads(teamrace(*arguments, "--json").stdout)
        with RunFolder.find(summary["run"]).open_log() as log:
            replies = [event.reply for event in log.events() if event.type == "turn"]
        return [(reply.usage.input_tokens, reply.token_ids) for reply in replies]

    settings = ["labs", "--param", "n=6", "--model", "tiny", "--temperature", 0, *SOLO]
    whole = run("run", *settings, "--agent-turns", 3, "--out", tmp_path / "whole")
    run("run", *settings, "--agent-turns", 2, "--out", tmp_path / "cut")
    assert run("resume", tmp_path / "cut", "--agent-turns", 3) == whole

    stored = RunFolder(tmp_path / "cut")
    turns = turns_of(stored.find_events(Query(team=1, agent=1)))[:-1]
    (started,) = stored.find_events(Query(types=["team_started"]))
    prompt = exact_prompt(stored.state().model, started.brief, turns)
    words = llama_cpp.Llama(str(tiny), vocab_only=True, verbose=False)
    # Text is split into tokens piece by piece, so the count can differ a little at the seams.
    assert len(words.tokenize(prompt.encode(), special=True)) == pytest.approx(whole[-1][0], abs=8)


@pytest.mark.slow
def test_a_moved_run_resumes_from_anywhere_and_is_listed(tmp_path):
    write_task(tmp_path)
    with mock_server(
        lambda body: tool_call("submit", answer={"value": len(body["messages"])})
    ) as server:
        new = ["run", "echo", "--server", server.url, *SOLO, "--agent-turns", 1]
        teamrace(*new, "--out", "first", cwd=tmp_path)
        moved = (tmp_path / "first").rename(tmp_path / "moved")
        (tmp_path / "echo").rename(tmp_path / "renamed")
        assert "--task" in teamrace("resume", moved, "--agent-turns", 2).stderr
        again = teamrace(
            "resume", moved, "--agent-turns", 2, "--task", tmp_path / "renamed", "--json"
        )
        assert json.loads(again.stdout)["best"]["score"] == 4
        assert json.loads(teamrace("resume", moved, "--json").stdout) == json.loads(again.stdout)
    (entry,) = [
        e for e in json.loads(teamrace("runs", "--json").stdout) if str(tmp_path) in e["run"]
    ]
    assert (entry["run"], entry["status"], entry["best"]) == (str(moved), "finished", 4)
    assert entry["bytes"] > 0
    assert "finished" in teamrace("runs").stdout

    with contextlib.closing(sqlite3.connect(moved / "events.db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    refused = teamrace("resume", moved)
    assert refused.returncode == 2
    assert "Upgrade teamrace" in refused.stderr
    assert "unreadable" in teamrace("runs").stdout


@pytest.mark.slow
async def test_a_repository_resumes_as_it_was_and_a_new_run_starts_from_its_best(tmp_path):
    repo = write_repository(tmp_path, {"cost": "10", "other": "1"})
    settings = {
        "task": str(repo),
        "goal": "g",
        "score": "cat cost",
        "minimize": True,
        "agent_turns": 1,
    }
    write = lambda cost: call("write_file", path="cost", content=cost) + call("submit", path=".")  # noqa: E731
    first = await Race(tmp_path, steps(write("8"), write("6")), **settings)
    shutil.rmtree(cache_folder() / "tasks" / first.state.paths.task_copy.name)
    (repo / "other").write_text("2")
    await first.resumed(agent_turns="2")
    assert first.state.best.score == 6
    assert b"other" not in (first.folder.path / first.state.best.file).read_bytes()

    second = Race(tmp_path / "next", steps(call("read_file", path="cost")), **settings)
    second.earlier = first.folder
    assert (await second).results() == ["6"]


@pytest.mark.slow
def test_new_teams_start_from_an_earlier_best_with_its_settings(tmp_path):
    replies = [tool_call("submit", answer={"value": 7}), tool_call("read_file", path="answer.json")]
    with mock_server(replies) as server:
        new = ["run", write_task(tmp_path), "--server", server.url, *SOLO, "--agent-turns", 1]
        teamrace(*new, "--out", tmp_path / "a")
        teamrace("run", "--from", tmp_path / "a", "--out", tmp_path / "b")
        wrong = teamrace("run", "labs", "--from", tmp_path / "a")
        replies.append(tool_call("submit", answer={"value": 1}))
        chained = teamrace("run", "--from", tmp_path / "b")
    assert "No team beat the head start, 7" in chained.stdout
    assert "An earlier run reached 7" in server.bodies[1]["messages"][0]["content"]
    assert json.dumps('{"value": 7}') in teamrace("export", tmp_path / "b", "--events").stdout
    assert wrong.returncode == 2
    assert "does not score on this task" in wrong.stderr


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_one_engine_at_a_time_and_it_leaves_no_process(tmp_path, how):
    out = tmp_path / "run"
    with mock_server(
        lambda body: tool_call("shell", command="setsid sleep 99 & sleep 99")
    ) as server:
        command = [TEAMRACE, "run", "labs", "--server", server.url, "--out", out, *map(str, SOLO)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as engine:

            def tree():
                with contextlib.suppress(psutil.NoSuchProcess):
                    found = psutil.Process(engine.pid).children(recursive=True)
                    return found if [p.name() for p in found].count("sleep") == 2 else None

            children = wait_until(tree)
            second = teamrace("resume", out)
            os.kill(engine.pid, how)
    assert second.returncode == 2
    assert "only one engine" in second.stderr
    wait_until(lambda: not any(is_alive(child.pid) for child in children), 30)
    assert RunFolder(out).state().status == ("stopped" if how == signal.SIGINT else "failed")


@pytest.mark.slow
async def test_a_command_that_was_still_waiting_for_its_turn_is_run_after_all(tmp_path):
    command = "echo ran; [ -e once ] || { touch once; sleep 99; }"
    agents = max(4, 2 * os.cpu_count()) + 1
    async with Race(
        tmp_path, steps(call("shell", command=command)), team_size=agents, agent_turns=1
    ) as race:
        await until(lambda: len(race.events("tool_started")) == agents - 1)
    for folder in race.folder.team(1).glob("agents/*"):
        (folder / "once").touch()
    await race.resumed()
    assert race.results().count("ran") == 1
    assert sum("interrupted" in text for text in race.results()) == agents - 1
