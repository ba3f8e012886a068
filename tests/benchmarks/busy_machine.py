"""Agents that really compute, and large repositories. Run it with `make busy-machine TRIAL=…`."""

import asyncio
import os
import random
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.scripted import Race, call, until
from support.tasks import write_repository, write_task
from teamrace.engine.collector import collect_rarely

SPIN = "import time\nwhile time.process_time() < {}: pass\n"
LIMITED = 'goal = "max"\nfloor = 0\nanswer = "program"\n[limits]\nseconds = 2.5\n'
TRIALS = (
    "computing",
    "finishing",
    "finishing_alone",
    "submitting",
    "sleeping",
    "many_files",
    "large",
)


@dataclass(order=True)
class Stall:
    seconds: float = 0
    place: str = ""

    def __str__(self):
        return f"{self.seconds:.3f} s{self.place}"


async def watched(race):
    """Run it, and return the longest time for which the event loop stood still, and where."""
    longest, current = Stall(), Stall()
    ticked = time.monotonic()
    running = asyncio.ensure_future(race)

    def look():
        while not running.done():
            time.sleep(0.05)
            if time.monotonic() - ticked > 0.1:
                stack = traceback.extract_stack(
                    sys._current_frames()[threading.main_thread().ident]
                )
                places = (f"{Path(frame.filename).name}:{frame.lineno}" for frame in stack[-5:])
                current.place = f", in {' > '.join(places)}"

    threading.Thread(target=look, daemon=True).start()
    while not running.done():
        await asyncio.sleep(0.01)
        current.seconds = time.monotonic() - ticked - 0.01
        longest = max(longest, current)
        current, ticked = Stall(), time.monotonic()
    await running
    return longest


async def computing(folder):
    """Team k's commands take k/2 s of CPU. One agent in each submits a program that takes 1 s."""

    def script(speaker, turn, request):
        if speaker.agent == 1 and turn % 2 == 0:
            return call("submit", answer=SPIN.format(1) + "print('{\"value\": 1}')")
        return call("shell", command=f"python -c '{SPIN.format(min(2, speaker.team / 2))}'")

    race = Race(
        folder, script, task=write_task(folder, toml=LIMITED), teams=10, team_size=10, time=90
    )
    stall, state = await watched(race), race.state
    cpu = [team.cpu_seconds for team in state.teams]
    spread = max(abs(each * len(cpu) / sum(cpu) - 1) for each in cpu)
    print(f"CPU s by team: {[round(each, 1) for each in cpu]}, within {spread:.1%}")
    outcomes = Counter(verdict.outcome for verdict in race.events("verdict"))
    print(f"Verdicts: {dict(outcomes)}. Stall: {stall}")
    print(f"Commands stopped: {sum('[The command' in text for text in race.results())}")


async def finishing(folder, teams=10, team_size=10, seconds=60):
    """Every command takes 2 s of CPU."""

    def script(speaker, turn, request):
        return call("shell", command=f"python -c '{SPIN.format(2)}' # {turn}")

    race = Race(
        folder, script, task=write_task(folder), teams=teams, team_size=team_size, time=seconds
    )
    cpu = [team.cpu_seconds for team in (await race).state.teams]
    print(f"{teams} teams of {team_size}: {len(race.results())} commands ended in {seconds} s.")
    print(f"CPU s by team: {min(cpu):.1f} to {max(cpu):.1f}, and {sum(cpu):.0f} in all")


async def finishing_alone(folder):
    await finishing(folder, teams=100, team_size=1)


async def submitting(folder, teams=100):
    """Each agent submits an answer of its own to `labs`."""

    def script(speaker, turn, request):
        chance = random.Random(f"{speaker.team} {speaker.agent}")
        return call("submit", answer={"sequence": chance.choices([1, -1], k=40)})

    race = Race(folder, script, teams=teams, team_size=10, agent_turns=1)
    own, whole = time.process_time(), machines_cpu()
    await race
    own, whole = time.process_time() - own, machines_cpu() - whole
    began = race.events("model_ready")[0].time
    valid = [v.time - began for v in race.events("verdict") if v.valid and v.stage == "live"]
    print(f"{len(valid)} valid verdicts, from {valid[0]:.1f} s to {valid[-1]:.1f} s.")
    print(f"CPU s: {own:.1f} in the engine, and {whole - own:.1f} in all other processes")


def machines_cpu():
    used = psutil.cpu_times()
    return used.user + used.nice + used.system


async def sleeping(folder):
    def script(speaker, turn, request):
        return call("shell", command="sleep 4") + call("submit", answer={"value": 1})

    race = await Race(folder, script, task=write_task(folder), teams=10, team_size=10, time=40)
    done = Counter(event.team for event in race.events("tool_result") if event.tool == "shell")
    print(f"Commands by team in 40 s: {[done[team] for team in range(1, 11)]}")


def repository_race(folder, files, script, **settings):
    repo = write_repository(folder, files | {"cost": "100"})
    return Race(
        folder, script, task=str(repo), goal="g", score="cat cost", minimize=True, **settings
    )


async def many_files(folder):
    def script(speaker, turn, request):
        cost = 50 - turn - speaker.team * speaker.agent
        return call("shell", command=f"echo {cost} > cost") + call("submit", path=".")

    files = {f"src/{n // 100}/{n}.txt": f"{n}\n" * 20 for n in range(20_000)}
    race = repository_race(folder, files, script, teams=2, team_size=5, agent_turns=1)
    stall, began = await watched(race), race.events("model_ready")[0].time
    verdicts = race.events("verdict")
    print(
        f"{sum(v.valid for v in verdicts)} of 10 valid after {verdicts[-1].time - began:.1f} s.",
        end=" ",
    )
    async with race.resumed(agent_turns="9"):
        await until(lambda: len(race.events("submission")) > 14)
        started = time.monotonic()
        await race.tell("stop")
        await race.running
    print(f"Stall: {stall}. Stop: {time.monotonic() - started:.1f} s")


async def large(folder):
    files = {f"data/{n}.txt": os.urandom(500_000).hex() for n in range(200)}
    race = repository_race(folder, files, lambda *_: "", teams=10, team_size=10, agent_turns=1)
    started = time.time()
    stall, turns = await watched(race), [event.time - started for event in race.events("turn")]
    print(
        f"First turn after {turns[0]:.0f} s, and the last of {len(turns)} after {turns[-1]:.0f} s."
    )
    print(f"Stall: {stall}")


if __name__ == "__main__":
    collect_rarely()
    with tempfile.TemporaryDirectory() as home:
        os.environ["TEAMRACE_HOME"] = home
        for name in sys.argv[1:] or TRIALS:
            with tempfile.TemporaryDirectory() as place:
                asyncio.run(globals()[name](Path(place)))
