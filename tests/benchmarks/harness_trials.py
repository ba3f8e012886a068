"""The long trials of docs/tried.md: `make harness-trials`, or with TRIAL=crowd, kills or local.

Codex only ever runs in its sandbox, which has a network of its own.
"""

import asyncio
import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from support import kills as killing
from support.harnesses import installed_harnesses, shell
from support.mock_server import mock_server, tool_call
from support.processes import TEAMRACE, teamrace
from support.scripted import Race
from support.tasks import write_task
from teamrace.engine.record.run_folder import RunFolder

KILLS = 20


def events_of(run):
    with run.open_log() as log:
        return list(log.events())


def memory_of_all():
    """Of this process and all beneath it, with shared pages counted once."""
    total, own = 0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def crowd(folder):
    arrived, peak = set(), 0

    async def script(speaker, turn, request):
        """All wait at their second turn, so that all 100 programs are in memory at once."""
        arrived.update([(speaker.team, speaker.agent)] * turn)
        while turn == 1 and len(arrived) < 100:
            await asyncio.sleep(0.5)
        answer = json.dumps({"value": speaker.team + speaker.agent / 100})
        commands = [f"echo '{answer}' > a.json", "submit a.json", "echo hi | forum post found"]
        return shell("codex", commands[turn])

    async def run():
        nonlocal peak
        shape = {"teams": 10, "team_size": 10, "agent_turns": 3}
        async with Race(folder, script, task=write_task(folder), harness="codex", **shape) as race:
            while not race.running.done():
                peak = max(peak, await asyncio.to_thread(memory_of_all))
                await asyncio.sleep(2)
        return race

    state = (race := asyncio.run(run())).state
    counts = {kind: len(race.events(kind)) for kind in ("turn", "verdict", "post", "agent_crashed")}
    print(f"10 × 10: {state.status} in {state.raced:.0f} s, {peak / 1e9:.2f} GB at most, {counts}")


def kills(folder):
    """Each command has a number of its own, so one that ran twice would show."""
    numbers, chance, run = itertools.count(1), random.Random(1), RunFolder(folder / "run")

    def script(body):
        number = next(numbers)
        command = f"echo {number} >> ran; echo '{{\"value\": {number}}}' > a; submit a"
        return tool_call("exec_command", cmd=f"{command}; echo hi | forum post {number}")

    with mock_server(script) as server:
        new = ["run", write_task(folder), "--server", server.url, "--out", run.path, "--teams", 2]
        new += ["--team-size", 2, "--harness", "codex", "--agent-turns", 1000]
        stored = []
        for _ in range(KILLS):
            command = ["resume", run.path] if run.log_file.exists() else new
            killing.live_briefly(command, run, chance, len(stored), longest=5)
            lines = killing.lines_of(run)
            assert lines[: len(stored)] == stored
            stored = lines
        turns = 2 + max(a.spent.turns for team in run.state().teams for a in team.agents)
        summary = json.loads(teamrace("resume", run.path, "--agent-turns", turns, "--json").stdout)
    events = events_of(run)
    assert killing.lines_of(run)[: len(stored)] == stored
    assert (summary["status"], summary["usage"]["turns"]) == ("finished", 4 * turns)
    ran = [n for who in killing.AGENTS for n in (run.workspace(*who) / "ran").read_text().split()]
    titles = [event.title for event in events if event.type == "post"]
    scores = [event.score for event in events if event.type == "verdict"]
    assert all(max(Counter(each).values()) == 1 for each in (ran, titles, scores))
    assert len(scores) == sum(event.type == "submission" for event in events)
    lost, crashes = len(server.bodies) - 4 * turns, sum(e.type == "agent_crashed" for e in events)
    assert lost <= 4 * KILLS
    print(f"{KILLS} kills, {4 * turns} turns: nothing stored was lost or doubled. Replies lost in")
    print(f"flight: {lost}. Commands cut short: {4 * turns - len(titles)}. Crashes: {crashes}.")


def local(folder):
    flags = ["--model", "tiny", "--harness", "codex", "--teams", 1, "--team-size", 1, "--seed", 1]
    flags += ["--agent-turns", 20, "--out", folder / "run", "--headless"]
    subprocess.run([TEAMRACE, "run", "labs", *map(str, flags)], capture_output=True, check=True)
    before = None
    for event in events_of(RunFolder(folder / "run")):
        if event.type == "message" and event.kind == "start":
            before = None
        elif event.type == "turn":
            used = event.reply.usage
            # A reply's last token is only sampled, so the next request is the first to compute it.
            again = before and before.input_tokens + before.output_tokens - 1 - used.cached_tokens
            note = "a new transcript" if before is None else f"{again} computed again"
            print(f"{used.input_tokens} in, {used.cached_tokens} cached, {note}")
            before = used


if __name__ == "__main__":
    os.environ["PATH"] = f"{installed_harnesses()}{os.pathsep}{os.environ['PATH']}"
    for trial in (crowd, kills, local):
        if trial.__name__ in sys.argv or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                started = time.monotonic()
                trial(Path(name))
                print(f"That took {time.monotonic() - started:.0f} s.", flush=True)
