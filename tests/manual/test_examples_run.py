"""The examples that can run here are run as they are written, on `tiny` or a scripted server."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import teamrace
from support import processes
from support.drafts import DRAFT, SUBMIT, write_items, writing
from support.manual import example
from support.mock_server import mock_server, tool_call
from support.tasks import git, write_files, write_repository, write_task

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]

SHORT_RACES = """
set -euo pipefail
teamrace() {
    if [ "$1" = run ]; then
        set -- "$@" --yes --server "$SERVER" --teams 1 --team-size 1 --agent-turns "$TURNS"
        [ -e RUN ] || [ -e .git ] || set -- "$@" --out RUN
    elif [ "$1" = draft ]; then
        set -- "$@" --server "$SERVER"
    elif [ "$1" = resume ]; then
        set -- "$@" --agent-turns +1
    fi
    command teamrace "$@"
}
"""
"""It gives each race one scripted agent. The first run is called RUN, as in the manual."""

PROJECT = {
    "parser.py": "PAUSE = 0.3\n",
    "bench.py": "import parser, time\ntime.sleep(parser.PAUSE)\n",
    "test_parser.py": "import parser\ndef test_pause():\n    assert parser.PAUSE >= 0\n",
}


def output_of(*command, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def in_a_shell(text, folder, replies, **variables):
    """In each race of `text`, the agent gives these replies, and then starts again."""

    def script(body):
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        return replies[turn % len(replies)]

    with mock_server(script) as server:
        variables |= {"SERVER": server.url, "TURNS": str(len(replies))}
        return output_of("bash", "-c", SHORT_RACES + text, folder=folder, **variables)


def test_the_first_race_in_python(tiny, tmp_path):
    program = example("README.md", "import teamrace")
    headline, answer = output_of("python", "-c", program, folder=tmp_path).split("\n", 1)
    assert re.fullmatch(r"[\d.]+ by team [12]", headline)
    assert len(json.loads(answer)["sequence"]) == 40


def test_following_a_race_in_python(tiny, tmp_path):
    program = example("reference.md", "teamrace.start")
    lines = output_of("python", "-c", program, folder=tmp_path).splitlines()
    assert {line.split()[0] for line in lines} == {"1", "2"}


def test_a_race_on_a_repository_and_its_export(tmp_path):
    race = example("your-own-problem.md", "cd my-project")
    assert example("README.md", "--goal").split() == race.replace("\\", "").split()[2:]
    project = write_repository(tmp_path, PROJECT).rename(tmp_path / "my-project")
    replies = [
        tool_call("write_file", path="parser.py", content="PAUSE = 0\n"),
        tool_call("submit", path="."),
    ]
    text = race + example("your-own-problem.md", "--branch")
    in_a_shell(text, tmp_path, replies, VIRTUAL_ENV=sys.prefix)
    assert git(project, "show", "faster:parser.py") == b"PAUSE = 0\n"
    assert (project / "parser.py").read_text() == "PAUSE = 0\n"


def test_a_problem_in_words_is_drafted_and_raced(tmp_path):
    write_items(tmp_path)
    text = example("your-own-problem.md", "teamrace draft")
    replies = [writing(DRAFT), SUBMIT, tool_call("submit", answer={"pack": ["tent", "stove"]})]
    assert example("your-own-problem.md", "Maximised") in in_a_shell(text, tmp_path, replies)
    assert teamrace.open_run(tmp_path / "RUN").best.score == 44.5


def test_a_new_task_folder_is_checked_and_raced(tmp_path):
    text = example("your-own-problem.md", "tasks new")
    printed = in_a_shell(text, tmp_path, [tool_call("submit", path="answer.json")])
    assert "my-task: ok" in printed
    assert teamrace.open_run(tmp_path / "RUN").status == "finished"


def test_a_race_is_resumed_built_on_exported_and_verified(tmp_path):
    circles = [[0.1 + 0.15 * (n % 6), 0.1 + 0.15 * (n // 6), 0.0625] for n in range(26)]
    parts = ("run circle-packing --teams", "resume RUN", "--story")
    text = "".join(example("running.md", words) for words in parts)
    printed = in_a_shell(text, tmp_path, [tool_call("submit", answer={"circles": circles})])
    assert json.loads((tmp_path / "best.json").read_text()) == {"circles": circles}
    assert "Valid. Score: 1.625" in printed


def test_the_skill_writes_checks_races_and_collects_a_task(tmp_path):
    parts = ("mkdir -p split", "wrong.json", "result.json", "best.json")
    text = "".join(example("SKILL.md", words) for words in parts)
    printed = in_a_shell(text, tmp_path, [tool_call("submit", answer={"left": [0, 1]})])
    assert "split: ok" in printed
    assert "It is refused" in printed
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["status"], result["best"]["score"]) == ("finished", 0)
    assert json.loads((tmp_path / "best.json").read_text()) == {"left": [0, 1]}


@pytest.mark.parametrize(("agent", "folder"), [("claude", ".claude"), ("Codex", ".agents")])
def test_the_skill_is_installed_and_an_edit_is_kept(tmp_path, agent, folder):
    def install(*flags):
        variables = os.environ | {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": ""}
        return processes.teamrace("skill", agent, *flags, env=variables).returncode

    file = tmp_path / folder / "skills/teamrace/SKILL.md"
    assert install() == 0
    assert yaml.safe_load(file.read_text().split("---")[1]).keys() == {"name", "description"}
    file.write_text("Mine.")
    assert install() == 2
    assert file.read_text() == "Mine."
    assert install("--force") == 0
    assert "teamrace tasks check" in file.read_text()


def test_the_shell_learns_to_complete(tmp_path):
    text = example("running.md", "_TEAMRACE_COMPLETE") + "complete -p teamrace"
    assert "_teamrace_completion" in output_of("bash", "-c", text, folder=tmp_path)


def test_the_scorer_of_a_function(tmp_path):
    hidden = "import numpy\nHIDDEN_X = numpy.arange(4.0)\nHIDDEN_Y = 2 * HIDDEN_X\n"
    scorer = hidden + example("tasks.md", "answer.predict")
    task = write_task(tmp_path, scorer, 'goal = "min"\nfloor = 100\nanswer = "function"\n')
    write_files(tmp_path, {"solution.py": "def predict(x):\n    return 2 * x + 0.5\n"})
    assert teamrace.verify(task, tmp_path / "solution.py").score == 0.5
