import asyncio
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.mock_server import mock_server, stream, tool_call
from support.processes import need, teamrace
from support.scripted import Race, call, steps, until
from support.tasks import ECHO_SCORER, write_task
from teamrace.engine.analysis.score_files import scores_csv
from teamrace.engine.bus.client import connect, topic
from teamrace.engine.run import verifier_recovery
from teamrace.engine.scoring import judge
from teamrace.engine.teams import team
from teamrace.verifiers.answer_verifier import AnswerVerifier
from teamrace.verifiers.common.errors import UserError

BROKEN = "def score(answer):\n    raise RuntimeError('no licence')\n"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(team, "FIRST_BACK_OFF", 0.01)
    monkeypatch.setattr(judge, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(verifier_recovery, "RETRY_SECONDS", 0.2)


def countdown(speaker, turn, request):
    return call("submit", answer={"value": 100 - turn})


async def test_a_verifier_that_crashes_by_chance_changes_nothing(tmp_path, monkeypatch):
    real, calls = AnswerVerifier.judge, []

    async def flaky(verifier, answer, cases):
        calls.append(answer)
        if len(calls) % 2:
            raise OSError("the supervisor was killed")
        return await real(verifier, answer, cases)

    monkeypatch.setattr(AnswerVerifier, "judge", flaky)
    race = await Race(tmp_path, countdown, task=write_task(tmp_path), agent_turns=2)
    assert [verdict.score for verdict in race.events("verdict")] == [100, 99]


@pytest.mark.slow
async def test_a_verifier_that_keeps_failing_pauses_the_run_until_it_is_fixed(tmp_path):
    task = write_task(tmp_path, BROKEN)
    async with Race(tmp_path, countdown, task=task, agent_turns=12) as race:
        await until(lambda: race.events("agent_paused"))
        paused = race.state
        assert "no licence" in paused.pauses["verifier"]
        assert paused.spent.turns < 9
        Path(task, "score.py").write_text(ECHO_SCORER)
        await race.running
    assert (race.state.status, race.state.best.score) == ("finished", 100)
    assert any("best score is now 100" in text for text in race.model.heard())


@pytest.mark.slow
async def test_a_resume_with_the_scorer_still_broken_stays_paused_and_forgets_nothing(tmp_path):
    task = write_task(tmp_path, BROKEN)
    async with Race(tmp_path, countdown, task=task, agent_turns=12) as race:
        await until(lambda: race.events("agent_paused"))
    turns = race.state.spent.turns
    async with race.resumed():
        await until(lambda: len(race.events("agent_paused")) == 2)
        assert race.state.spent.turns == turns
        await race.tell("continue")
        await until(lambda: race.state.spent.turns > turns)
    Path(task, "score.py").write_text(ECHO_SCORER)
    assert (await race.resumed()).state.best.score == 100
    assert not race.state.board.unjudged


@pytest.mark.slow
async def test_a_scorer_that_fails_only_on_one_agent_s_answers_pauses_nothing(tmp_path):
    script = lambda _, turn, __: call("submit", answer={"vale" if turn else "value": 1})  # noqa: E731
    race = await Race(tmp_path, script, task=write_task(tmp_path), agent_turns=8)
    assert race.state.teams[0].failures == 7
    assert not race.events("paused")


@pytest.mark.slow
async def test_a_crashing_agent_backs_off_and_is_lost_and_the_others_go_on(tmp_path):
    def script(speaker, turn, request):
        if speaker.team == 1 and not mended:
            raise RuntimeError("a bug")
        return countdown(speaker, turn, request)

    mended = False
    race = await Race(tmp_path, script, task=write_task(tmp_path), teams=2, agent_turns=2)
    crashes = race.events("agent_crashed")
    assert [crash.lost for crash in crashes] == [False] * 4 + [True]
    assert crashes[-1].time - crashes[0].time >= 0.01 * (1 + 2 + 4 + 8)
    assert scores_csv(race.state).split()[1:] == ["1,0.0,max,lost", "1,100.0,max,ok"]
    mended = True
    await race.resumed()
    assert race.state.spent.turns == 4
    assert not race.state.teams[0].lost


@pytest.mark.slow
async def test_a_run_whose_agents_are_all_lost_has_failed(tmp_path):
    race = await Race(tmp_path, lambda *_: 1 / 0)
    assert race.state.status == "failed"
    assert "ZeroDivisionError" in race.state.reason


@pytest.mark.slow
async def test_the_embedded_broker_comes_back_after_it_dies(tmp_path):
    async with Race(tmp_path, lambda *_: asyncio.Future()) as race:
        (broker,) = [p for p in psutil.Process().children() if "bus.broker" in str(p.cmdline())]
        broker.kill()
        async with asyncio.timeout(60):
            while not race.state.pauses:
                try:
                    await race.tell("pause")
                except UserError:
                    await asyncio.sleep(0.2)


async def test_a_viewer_that_stalls_holds_nothing_up(tmp_path):
    async def script(speaker, turn, request):
        await go.wait()
        return call("forum_post", title=f"post {turn}", body="x" * 60_000)

    go = asyncio.Event()
    async with Race(tmp_path, script, {"context": 1 << 24}, team_size=2, agent_turns=40) as race:
        contact = race.folder.contact()
        async with connect(contact.broker) as client:
            await client.subscribe(topic(contact.run_id, "#"))
            stalled = client._client.socket()
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            asyncio.get_running_loop().remove_reader(stalled)
            go.set()
            await race.running
    assert (race.state.status, race.state.teams[0].posts) == ("finished", 80)


@pytest.mark.slow
def test_a_full_disk_pauses_the_run_and_it_goes_on_whole(tmp_path):
    """On a real, small file system, which only a mount namespace of its own can have."""
    alone = ["unshare", "--map-root-user", "--mount"]
    works = shutil.which("unshare") and not subprocess.run([*alone, "true"]).returncode
    need(works, "Allow user namespaces.")
    script = Path(__file__).parents[2] / "support" / "full_disk.py"
    command = [*alone, sys.executable, "-m", "support.full_disk", tmp_path]
    result = subprocess.run(
        command, cwd=script.parents[1], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_the_key_reaches_no_file_export_or_sandbox(tmp_path, monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("TEAMRACE_API_KEY", key)
    monkeypatch.setenv("ALIAS", key)
    replies = [
        (500, "text/plain", f"bad token {key}"),
        stream({"content": key[:8]}, {"content": key[8:]}),
        tool_call("shell", command="env; cat seen /proc/*/environ"),
    ]
    task = write_task(tmp_path, files={"starter/seen": ""})
    with mock_server(replies) as server:
        new = [
            "run",
            task,
            "--server",
            server.url,
            "--teams",
            1,
            "--team-size",
            1,
            "--agent-turns",
            2,
        ]
        run = teamrace(
            *new, "--gpu", "--setup", "env > starter/seen", "--out", tmp_path / "run", "--json"
        )
        refused = teamrace(*new, "--env", "ALIAS")
    assert json.loads(run.stdout)["usage"]["turns"] == 2
    assert set(server.keys) == {f"Bearer {key}"}
    events = teamrace("export", tmp_path / "run", "--events").stdout
    assert "PATH=" in events
    assert key not in events + run.stderr + refused.stderr
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and key.encode() in f.read_bytes()]
    assert "holds the server's key" in refused.stderr


async def test_a_person_can_pause_step_hint_add_budget_and_stop_a_team(tmp_path):
    script = lambda *_: call("forum_list")  # noqa: E731
    async with Race(tmp_path, script, teams=3, team_size=2, agent_turns=2, debug=True) as race:
        await until(lambda: len(race.events("agent_paused")) == 6)
        await race.tell("step")
        await until(lambda: len(race.events("agent_paused")) == 12)
        assert (race.state.spent.turns, race.state.elapsed()) == (6, 0)
        await race.tell("hint", team=1, title="Try [b]skew", body="symmetry")
        await race.tell("budget", team=1, budget={"agent_turns": "+1"})
        await race.tell("stop_team", team=2)
        with pytest.raises(UserError, match="no team 9"):
            await race.tell("hint", team=9, title="x")
        with pytest.raises(UserError, match="Agent turns cannot be"):
            await race.tell("budget", budget={"agent_turns": "many"})
        await race.tell("continue")
        await race.running
    assert [each.spent.turns for each in race.state.teams] == [6, 2, 4]
    assert "(a person's hint) Try [b]skew" in race.model.heard(1)[-1]
    assert "skew" not in str(race.model.heard(3))
    assert [row.split(",")[-1] for row in scores_csv(race.state).split()[1:]] == [
        *("helped", "helped", "no_answer")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "turns"), [("error", 2), ("invalid", 3), ("best", 4)])
async def test_a_breakpoint_stops_before_the_next_turn(tmp_path, kind, turns):
    script = steps(
        "", call("nothing"), call("submit", answer="{"), call("submit", answer={"value": 1}), ""
    )
    async with Race(tmp_path, script, task=write_task(tmp_path), agent_turns=5, debug=True) as race:
        await until(lambda: race.events("agent_paused"))
        await race.tell("break", breakpoints=[kind])
        await race.tell("hint", team=1, title="A solo agent is told")
        await race.tell("continue")
        await until(lambda: len(race.events("agent_paused")) == 2)
        assert race.state.spent.turns == turns
    assert sum("A solo agent is told" in text for text in race.model.heard()) == 1
