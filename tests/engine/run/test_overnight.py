"""Runs that finish by themselves, and tell of it."""

import asyncio
import http.server
import json
import os
import subprocess
import threading

import pytest

from support.processes import TEAMRACE, free_port, teamrace
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.client.new_run import _facts, try_task
from teamrace.engine.client.resuming import NothingLeftError
from teamrace.engine.config.config_file import build_config
from teamrace.engine.config.target import target_score
from teamrace.engine.record.news import BEST_SECONDS, NewsWatch
from teamrace.engine.run.early_finish import require_possible_finish
from teamrace.engine.scoring.candidate import Candidate
from teamrace.verifiers.common.errors import UserError

TOKEN = "made-up-token-4711"
STARTER = {"starter/answer.json": '{"value": 2}'}


def submitting(*values):
    """Submit these values in turn, and then think for ever."""

    async def script(speaker, turn, request):
        if turn >= len(values):
            await asyncio.Event().wait()
        write = call("write_file", path="answer.json", content=json.dumps({"value": values[turn]}))
        return write + call("submit", path="answer.json")

    return script


@pytest.fixture
def inbox():
    """A service on loopback that keeps the alerts that it gets."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.alerts = []
        server.url = f"json://127.0.0.1:{server.server_port}/{TOKEN}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("target", "goal", "baseline", "score"),
    [
        ("2x", "max", 3, 6),
        ("2 ×", "min", 3, 1.5),
        ("1.5X", "max", 2, 3),
        (-4, "min", None, -4),
        (0, "min", 7, 0),
        ("2x", "max", 0, None),
    ],
)
def test_a_target_is_a_score_or_a_gain(target, goal, baseline, score):
    config = build_config({"task": "labs", "target": target}, str)
    assert target_score(config.target, goal, baseline) == score


@pytest.mark.parametrize("target", ["fast", "nan", "0.5x", "x", "1,5", True])
def test_any_other_target_is_refused(target):
    with pytest.raises(UserError, match="target cannot be"):
        build_config({"task": "labs", "target": target}, str)


def test_patience_is_not_cut_short_by_the_default_hour():
    assert build_config({"task": "labs", "patience": "2h"}, str).seconds == 20 * 3600


def test_a_target_that_cannot_work_is_refused_before_the_race(tmp_path):
    config = build_config({"task": str(write_task(tmp_path, files=STARTER)), "target": 2}, str)
    facts = _facts(try_task(config, print))
    with pytest.raises(UserError, match="starts at 2, so the target of 2 is already met"):
        require_possible_finish(config, facts)
    with pytest.raises(UserError, match="graded at the deadline"):
        require_possible_finish(config, facts.model_copy(update={"graded_at_deadline": True}))


async def test_a_run_finishes_at_its_target_and_tells_of_it(tmp_path, inbox):
    dead = f"json://127.0.0.1:{free_port()}/{TOKEN}"
    task = str(write_task(tmp_path, files=STARTER))
    race = await Race(tmp_path, submitting(3, 4), task=task, target="2x", alert=[dead, inbox.url])
    assert (race.state.status, race.state.reason) == ("finished", "The target is reached.")
    assert inbox.alerts[-1]["message"] == (
        "The run has finished. The target is reached. The best is 4 by team 1, from 2 at the start."
    )
    files = [path for path in race.folder.path.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    with pytest.raises(NothingLeftError, match="reached its target"):
        await race.resumed(time="+1h")
    await race.resumed(target="off", patience=0.3)
    assert race.state.reason.startswith("No new best has come")


@pytest.mark.slow
async def test_a_lucky_score_does_not_count_as_the_target(tmp_path):
    """The scorer gives 100 its due until the grading begins, and then refuses it."""
    (outside := tmp_path / "outside").mkdir()
    scorer = (
        "import os\n"
        "def score(answer):\n"
        f"    if answer['value'] == 100 and os.path.exists('{outside}/graded'):\n"
        "        return 'It was luck.'\n"
        "    return answer['value']\n"
    )
    toml = 'goal = "max"\nfloor = 0\ntimed = true\n'
    task = write_task(tmp_path, scorer, toml, STARTER)
    first, second = submitting(100), submitting(60)

    async def script(speaker, turn, request):
        if race.events("reopened"):
            return await second(speaker, turn - 1, request)
        return await first(speaker, turn, request)

    def when_graded(state, event):
        if state.is_grading:
            (outside / "graded").touch()

    race = Race(tmp_path, script, task=str(task), target=50, read_only=[str(outside)])
    race.listener = when_graded
    await race
    assert len(race.events("reopened")) == 1
    assert (race.state.reason, race.state.best.score) == ("The target is reached.", 60)
    assert race.state.raced > race.events("reopened")[0].elapsed


async def test_patience_counts_from_the_last_best(tmp_path):
    async def late(speaker, turn, request):
        await asyncio.sleep(0.3)
        return await submitting(3)(speaker, turn, request)

    async with Race(tmp_path, late, task=str(write_task(tmp_path)), patience=3) as race:
        await until(race.running.done)
    assert race.state.reason == "No new best has come for 3s."
    assert race.state.raced >= max([0, *(step.time for step in race.state.history)]) + 3


async def test_news_is_told_once_and_bests_not_too_often(tmp_path):
    state = (await Race(tmp_path, submitting(), patience=0.01)).state
    state.status = "running"
    watch = NewsWatch(state)
    state.best = Candidate(score=1, team=1, seq=10)
    assert watch.look(state, 0) == ["There is a new best: 1 by team 1."]
    state.best = Candidate(score=2, team=1, seq=20)
    state.pauses = {"person": "Paused.", "verifier": "@everyone, from the scorer"}
    assert watch.look(state, 1) == ["The run is paused, because its scorer needs attention."]
    assert watch.look(state, BEST_SECONDS) == ["There is a new best: 2 by team 1."]
    state.status = "failed"
    assert watch.look(state, 9999) == [
        "The run has failed, and can be resumed. The best is 2 by team 1."
    ]
    assert watch.look(state, 99999) == []


@pytest.mark.slow
async def test_the_app_rings_the_terminal(tmp_path):
    ours, theirs = os.openpty()

    def read_until(wanted):
        heard = b""
        while wanted not in heard:
            heard += os.read(ours, 65536)
        return heard

    async with Race(tmp_path, submitting(3), task=str(write_task(tmp_path))) as race:
        await until(lambda: race.state.best)
        command = [TEAMRACE, "attach", race.folder.path]
        terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        app = subprocess.Popen(command, start_new_session=True, **terminal)
        before = await asyncio.to_thread(read_until, b"Team 1")
    with app:
        read_until(b"\a\x1b]9;teamrace: The run was stopped. The best is 3 by team 1.\x1b\\")
        app.kill()
    assert b"\x1b]9;" not in before


@pytest.mark.slow
@pytest.mark.parametrize("line", [f'alert = "nosuch://{TOKEN}"', f"alert = json://host/{TOKEN}"])
def test_a_wrong_alert_is_refused_and_not_shown(tmp_path, line):
    (config := tmp_path / "race.toml").write_text(line)
    result = teamrace("run", "labs", "--config", config)
    assert result.returncode == 2
    assert "alert" in result.stderr
    assert "4711" not in result.stdout + result.stderr
