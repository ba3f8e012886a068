"""Fill a run's disk under it, again and again. It needs the right to mount."""

import asyncio
import contextlib
import os
import subprocess
import sys
from pathlib import Path

from support import kills
from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.record import results


def fill(file):
    with contextlib.suppress(OSError), open(file, "ab", buffering=0) as filler:
        while True:
            filler.write(os.urandom(4096))


async def main(folder):
    def script(speaker, turn, request):
        if turn in (1, 4) and speaker.agent == 1:
            fill(filler)
        calls = kills.calls_of(race.state.teams[0].agents[speaker.agent - 1].spent.turns)
        return "".join(call(name, **arguments) for name, arguments in calls)

    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "small", disk], check=True)
    filler, task = disk / "filler", write_task(folder, files={"starter/edits.txt": "|"})
    race = Race(disk, script, task=task, team_size=2, agent_turns=7)
    async with race:
        await until(lambda: "disk" in race.state.pauses)
        assert "is full" in race.state.pauses["disk"]
        filler.unlink()
        await until(lambda: filler.exists() and "disk" in race.state.pauses)
        fill(filler)  # Now not even the end of the run can be stored.
    fill(filler)
    assert results.best_answer(race.folder, race.state)
    assert race.state.status == "stopped"
    filler.unlink()
    await race.resumed()
    assert (race.state.status, race.state.spent.turns) == ("finished", 14)
    kills.audit(race.folder, race.events())


asyncio.run(main(Path(sys.argv[1])))
