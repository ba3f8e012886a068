"""The long trials of docs/tried.md. Run one with `make endurance TRIAL=kills`, soak or tiny."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from support.kills import kill_and_resume
from support.mock_server import mock_server, stream
from support.processes import TEAMRACE, teamrace, wait_until
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.record.run_folder import RunFolder

MIB = 1 << 20


def kills(folder):
    interrupted, lost = kill_and_resume(folder, kills=200, seed=2)
    print(f"200 kills: the audit passed. {interrupted} commands interrupted, {lost} replies lost.")


def soak(folder):
    with mock_server(lambda body: stream({"content": "Going on."})) as server:
        run = asyncio.run(_soak(folder, server.url))
        started = time.monotonic()
        teamrace("attach", run.path, "--json")
        print(f"attach: {time.monotonic() - started:.1f} s")
        started = time.monotonic()
        size = len(teamrace("export", run.path, "--story").stdout.encode())
        print(f"story: {size / 1e6:.2f} MB, in {time.monotonic() - started:.1f} s")
        started = time.monotonic()
        command = [TEAMRACE, "resume", run.path, "--agent-turns", "+1", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as engine:
            wait_until(lambda: server.bodies)
            first = time.monotonic() - started
            wait_until(lambda: len(server.bodies) >= 100)
            last = time.monotonic() - started
            print(f"resume: the first agent asks after {first:.1f} s, the last after {last:.1f} s")
            assert json.loads(engine.communicate()[0])["usage"]["turns"] == 100_100


async def _soak(folder, url):
    def script(speaker, turn, request):
        if "nearly full" in request.inputs[-1].text:
            return "What I have learnt so far. " * 20
        if turn % 100 == 50:
            return call("submit", answer={"value": turn + speaker.agent / 10})
        if turn % 100 == 99:
            return call("shell", command="ls")
        forum = [
            call("forum_post", title=f"Result {turn}", body="What I changed. " * 100),
            call("forum_list"),
            call("forum_read", id=turn // 2 + 1),
        ]
        work = [
            call("write_file", path="a.py", content=f"x = {turn}\n" * 50),
            call("read_file", path="a.py"),
        ]
        return "I will try the next idea. " * 8 + (forum + work * 3 + work[:1])[turn % 10]

    shape = {"teams": 10, "team_size": 10, "agent_turns": 1000}
    race = Race(folder, script, {"name": "mock"}, task=write_task(folder), server=url, **shape)
    race.model.requests = None
    async with race:
        for turns in range(10_000, 100_001, 10_000):
            await until(lambda turns=turns: race.model.turns.total() >= turns, 3600)
            memory = psutil.Process().memory_info().rss / MIB
            log = sum(file.stat().st_size for file in race.folder.path.glob("events.db*")) / MIB
            print(f"{turns:,} turns: engine {memory:.0f} MiB, log {log:.0f} MiB", flush=True)
        await race.running
    state = race.state
    assert (state.status, state.spent.turns) == ("finished", 100_000)
    print(f"{state.seq:,} events in {state.elapsed():.0f} s")
    return race.folder


def tiny(folder):
    shape = ["--teams", "2", "--team-size", "3", "--context", "2048", "--time", "30m"]
    command = [TEAMRACE, "run", "labs", "--model", "tiny", *shape, "--threads", "1"]
    subprocess.run([*command, "--out", folder / "run"], check=True, stderr=subprocess.DEVNULL)
    run = RunFolder(folder / "run")
    agents = [agent for team in run.state().teams for agent in team.agents]
    with run.open_log() as log:
        events = list(log.events())
    notes = [e.note for e in events if e.type == "message" and e.kind == "start"][len(agents) :]
    print(f"Hand-overs for each agent: {[agent.contexts - 1 for agent in agents]}")
    print(f"With a note: {sum(map(bool, notes))} of {len(notes)}")
    print(f"Crashes: {sum(event.type == 'agent_crashed' for event in events)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"kills": kills, "soak": soak, "tiny": tiny}[sys.argv[1]](Path(name))
