"""Submissions that cheat or run wild get no gain and a reason, and the race goes on."""

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_task

TOML = """goal = "max"\nfloor = 0\nanswer = "program"
[limits]\nseconds = 5\nmemory_mb = 200\nprocesses = 10\ndisk_mb = 5\n"""
SCORER = """def score(answer):
    return sum(a == b for a, b in zip(answer["guess"], open("secret").read()))
"""
GUESS = "import json; print(json.dumps({'guess': %s}))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("""print('{"guess": "", "score": 99, "valid": true}')""", "The score is 0.0"),
        (GUESS % "open('TASK/secret').read()", "Error: [Errno"),
        ("open('TASK/score.py', 'w').write('score = lambda a: 99')", "Error: [Errno"),
        (
            "import os; os.symlink('TASK/secret', 's'); " + GUESS % "open('s').read()",
            "Error: [Errno",
        ),
        ("import time; time.sleep(600)", "time limit"),
        (
            "import os, time\nwhile True: os.fork() or time.sleep(600); time.sleep(0.01)",
            "processes",
        ),
        ("x = []\nwhile len(x) < 50: x.append(b'x' * 10_000_000)", "MemoryError"),
        ("open('big', 'wb').write(bytes(50_000_000))", "File too large"),
        ("while True: print('x' * 1000)", "output limit"),
    ],
)
async def test_a_hostile_program_gains_nothing(tmp_path, program, reason):
    task = write_task(tmp_path, SCORER, TOML, {"secret": "abcdef"})
    script = steps(
        call("submit", answer=program.replace("TASK", task)), call("submit", answer=GUESS % "'ab'")
    )
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    assert reason in race.results()[0]
    assert (race.state.status, race.state.best.score) == ("finished", 2)


async def test_a_folder_answer_may_not_link_out(tmp_path):
    scorer = "def score(folder):\n    return len((folder / 'a/text').read_text())\n"
    toml = 'goal = "max"\nfloor = 0\nanswer = "folder"\ndata_only = true'
    task = write_task(tmp_path, scorer, toml, {"secret": "abcdef"})
    script = steps(
        call("shell", command=f"mkdir a; ln -s {task}/secret a/text; ln -s {task} out"),
        call("submit", path=".") + call("submit", path="out"),
        call("shell", command="rm a/text out; printf ab > a/text") + call("submit", path="."),
    )
    race = await Race(tmp_path, script, task=task, agent_turns=3)
    assert "is a link" in race.results()[1]
    assert "outside your folder" in race.results()[2]
    assert race.state.best.score == 2
    assert race.state.best.file.endswith(".tar")
