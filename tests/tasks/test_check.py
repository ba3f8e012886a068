import json

import pytest

from support.processes import teamrace
from support.tasks import ECHO_SCORER, write_task
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.catalogue import load_task
from teamrace.tasks.preparing.check import check_task
from teamrace.tasks.preparing.toolchain import lacking
from teamrace.verifiers.common.errors import UserError

COMMAND = 'goal = "max"\nfloor = 0\nanswer = "file"\nscore = "./s.sh"'
STARTER = {"starter/answer.json": '{"value": 3}'}


@pytest.mark.slow
def test_a_new_task_works_and_is_never_written_over(tmp_path):
    assert teamrace("tasks", "new", "mine", cwd=tmp_path).returncode == 0
    (report,) = json.loads(teamrace("tasks", "check", "mine", "--json", cwd=tmp_path).stdout)
    assert report["status"] == "ok"
    assert report["reference_score"] < report["starter_score"]
    assert {finding["level"] for finding in report["findings"]} == {"ok"}
    again = teamrace("tasks", "new", "mine", cwd=tmp_path)
    assert again.returncode == 2
    assert "already exists" in again.stderr


@pytest.mark.slow
def test_every_built_in_task_passes():
    reports = json.loads(teamrace("tasks", "check", "--json").stdout)
    others = {each["task"]: each["status"] for each in reports if each["status"] != "ok"}
    has_lean = not lacking(load_task("lean-proofs"))
    assert len(reports) == 16
    assert others == ({} if has_lean else {"lean-proofs": "unavailable"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "status", "finding"),
    [
        ({"score.py": "def score(:"}, "failed", "SyntaxError"),
        ({"score.py": "import not_installed"}, "failed", "No module named 'not_installed'"),
        ({"score.py": "def scor(a): pass"}, "failed", "no function score"),
        ({"score.py": "def score(a): return 'never'"}, "failed", "starter is invalid: never"),
        ({"score.py": "def score(a): return 1"}, "ok", "The answer {} is valid, and scores 1"),
        ({"score.py": "import random\nscore = lambda a: random.random()"}, "ok", "with noise of"),
        ({"score.py": ECHO_SCORER}, "ok", "{} makes the scorer fail"),
        ({"reference/answer.json": '{"value": 2}'}, "failed", "does not beat the starter"),
        ({"task.toml": 'goal = "min"\nfloor = 0'}, "failed", "The floor, 0, beats the starter"),
        ({"task.toml": 'goal = "max"\nfloor = 0\nrequires = "nowhere"'}, "unavailable", "nowhere"),
        ({"task.md": "Use {{ m }}."}, "ok", "{{ m }}, which is no parameter"),
        ({"schema.json": '{"$ref": "#/absent"}'}, "failed", "which is not in it"),
    ],
)
async def test_what_is_wrong_is_explained(tmp_path, files, status, finding):
    choice = TaskChoice(task=write_task(tmp_path, files=STARTER | files))
    report = await check_task(choice, confined=True, tell=print)
    assert report.status == status
    assert any(finding in text for _, text in report.findings), report.findings


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"score.py": "def score(:"}, "SyntaxError"),
        ({"task.toml": 'goal = "min"\nfloor = 0', **STARTER}, "The floor, 0, beats"),
        ({"task.toml": COMMAND, "starter/answer.txt": "", "s.sh": "pyhton x"}, "not found"),
    ],
)
def test_a_broken_task_stops_a_run_before_the_model_loads(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        try_task(RunConfig(task=write_task(tmp_path, files=files)), print)
