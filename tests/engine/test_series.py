"""One comparison over several tasks."""

import json

import pytest

import teamrace
from support.mock_server import mock_server, tool_call
from support.processes import teamrace as command
from support.tasks import write_files

pytestmark = pytest.mark.slow

EVALUATOR = "def evaluate(path): return {'combined_score': float(open(path).read())}"


@pytest.fixture
def tasks(tmp_path):
    files = {"initial_program.py": "1", "evaluator.py": EVALUATOR}
    return [str(write_files(tmp_path / name, files)) for name in ("first", "second")]


def better_in_a_team(body):
    has_forum = any(tool["function"]["name"] == "forum_post" for tool in body["tools"])
    return tool_call("submit", answer="3" if has_forum else "2")


def test_the_report_gives_wins_and_gains(tasks, tmp_path):
    with mock_server(better_in_a_team) as server:
        series = teamrace.compare_tasks(tasks, server=server.url, agents=2, agent_turns=1)
    [summary] = series.report()["summary"]
    assert [run.status for run in series.runs] == ["finished", "finished"]
    assert (summary["team_size"], summary["wins"], summary["mean_gain"]) == (2, 2, 0.5)
    page = tmp_path / "report.html"
    assert "+50" in command("report", str(series.path), "--html", str(page)).stdout
    assert "+50" in page.read_text()


def test_a_series_is_resumed_at_the_task_that_did_not_start(tasks, tmp_path):
    evaluator, out = tmp_path / "second/evaluator.py", str(tmp_path / "series")
    evaluator.write_text("import no_such_module")
    with mock_server(better_in_a_team) as server:
        flags = ["--server", server.url, "--agents", "2", "--agent-turns", "1", "--out", out]
        stopped = command("compare", *tasks, *flags)
        assert stopped.returncode == 1
        assert "teamrace resume" in stopped.stdout
        evaluator.write_text(EVALUATOR)
        resumed = json.loads(command("resume", out, "--json").stdout)
    assert [run["usage"]["turns"] for run in resumed["runs"]] == [4, 4]
    assert resumed["report"]["summary"][0]["wins"] == 2


def test_a_wrong_name_is_refused_before_any_race(tasks, fresh_home):
    refused = pytest.raises(teamrace.UserError, match="nonesuch")
    with mock_server(better_in_a_team) as server, refused:
        teamrace.compare_tasks([*tasks, "nonesuch"], server=server.url, agents=2, agent_turns=1)
    assert not list(fresh_home.glob("runs/*/*"))
