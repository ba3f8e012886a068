import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from support.processes import teamrace
from support.tasks import ECHO_SCORER, write_task
from teamrace.engine.client.new_run import try_task
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.preparing.alterations import alterations
from teamrace.tasks.preparing.check import Report, check_task
from teamrace.tui.cli.tasks import check as check_command
from teamrace.verifiers.common.errors import UserError

COMMAND = 'goal = "max"\nfloor = 0\nanswer = "file"\nscore = "./s.sh"'
STARTER = {"starter/answer.json": '{"value": 3}'}


@pytest.mark.slow
def test_a_new_task_works_and_is_never_written_over(tmp_path):
    assert teamrace("tasks", "new", "mine", cwd=tmp_path).returncode == 0
    (report,) = json.loads(teamrace("tasks", "check", "mine", "--json", cwd=tmp_path).stdout)
    assert report["status"] == "ok"
    assert {"level": "ok", "text": "Lower scores are better."} in report["findings"]
    assert {finding["level"] for finding in report["findings"]} == {"ok"}
    again = teamrace("tasks", "new", "mine", cwd=tmp_path)
    assert again.returncode == 2
    assert "already exists" in again.stderr


def test_with_no_name_every_built_in_task_is_checked(monkeypatch):
    """`test_paper_tasks.py` runs the check of each."""

    async def only_name(choice, **_):
        return Report(choice.task)

    monkeypatch.setattr("teamrace.tasks.preparing.check.check_task", only_name)
    reports = json.loads(CliRunner().invoke(check_command, ["--json"]).stdout)
    assert len({each["task"] for each in reports}) == 16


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
        ({"score.py": "def score(:"}, "The scorer raised SyntaxError"),
        ({"task.toml": 'goal = "min"\nfloor = 0', **STARTER}, "The floor, 0, beats"),
        ({"task.toml": COMMAND, "starter/answer.txt": "", "s.sh": "pyhton x"}, "not found"),
    ],
)
def test_a_broken_task_stops_a_run_before_the_model_loads(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        try_task(RunConfig(task=write_task(tmp_path, files=files)), print)


TOUR = """
def score(answer):
    tour = answer["tour"]
    {}
    return sum([5, 3, 4, 9][town] for town in tour)
"""
TOUR_FILES = {
    "task.toml": 'goal = "min"\nfloor = 99\ntimed = false',
    "starter/answer.json": '{"tour": [0, 1, 2, 3]}',
    "schema.json": '{"type": "object", "required": ["tour"]}',
}
FUNCTION = {
    "task.toml": 'goal = "max"\nfloor = 0\ntimed = false\nanswer = "function"',
    "starter/solution.py": "def one():\n    return 1\ndef pick():\n    return [one()]",
    "score.py": "def score(answer):\n    return sum(answer.pick())",
}
PROGRAM = {
    "task.toml": 'goal = "max"\nfloor = 0\ntimed = false\nanswer = "program"',
    "starter/program.py": "if __name__ == '__main__':\n    print([1])",
    "score.py": "def score(answer):\n    return sum(answer)",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            TOUR_FILES
            | {"score.py": TOUR.format("pass"), "invalid/too-short.json": '{"tour": []}'},
            [
                'The invalid answer "too short" is accepted',
                "suspiciously good, 12, for the starter with the last item of tour dropped",
                "suspiciously good, 17, for the starter with the first item of tour again",
                "fails on the starter with tour[0] set to 1e+18. The scorer raised IndexError",
            ],
        ),
        (
            TOUR_FILES | {"score.py": TOUR.format("if sorted(tour) != [0, 1, 2, 3]: return 'no'")},
            ["The scorer refuses 7 of 7"],
        ),
        (FUNCTION, ["suspiciously good, 2, for the starter with an item repeated in its result"]),
        (PROGRAM, ["suspiciously good, 1e+18, for the starter with a huge number in its result"]),
    ],
    ids=["lax", "strict", "function", "program"],
)
async def test_altered_answers_show_up_a_lax_scorer(tmp_path, files, expected):
    choice = TaskChoice(task=write_task(tmp_path, files=files))
    report = await check_task(choice, confined=True, tell=print)
    said = "\n".join(text for _, text in report.findings)
    assert [text for text in expected if text not in said] == [], said


@given(
    st.recursive(
        st.integers() | st.text(max_size=2),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
        max_leaves=12,
    )
)
def test_every_alteration_differs_and_leaves_the_answer_alone(answer):
    before = json.dumps(answer)
    assert all(each.value != answer for each in alterations(answer))
    assert json.dumps(answer) == before


async def test_ok_means_that_an_answer_was_scored(tmp_path):
    for choice in (TaskChoice(task=write_task(tmp_path)), TaskChoice(task="labs", params={"n": 9})):
        assert (await check_task(choice, confined=True, tell=print)).status == "untried"
