"""What a scoring command's first output decides, and what the user is asked."""

import asyncio

import pytest

from support.mock_server import mock_server
from support.scripted import Race, call, steps
from support.tasks import write_repository, write_task
from teamrace.engine.client.new_run import prepare_run, try_task
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.rescoring import stored_task
from teamrace.tasks.preparing.check import check_task
from teamrace.tui import wording
from teamrace.tui.introduction import introduction
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.patch_verifier import PatchVerifier

pytestmark = pytest.mark.slow

GO = "BenchmarkA-2\t 900\t 100 ns/op\nBenchmarkB-2\t 900\t 400 ns/op\nok  \tlib\t1.440s\n"
RATE = "Lists.sort  thrpt   25  1250.500 ± 12.250  ops/s\n"


def saying(tmp_path, text):
    repo = write_repository(tmp_path, {"said": text})
    return {"task": str(repo), "goal": "Faster.", "score": "cat said"}


async def test_a_tool_s_time_is_minimised_with_no_flag_and_the_run_stores_that(tmp_path):
    edits = ("sed -i s/400/3600/ said", "sed -i s/3600/100/ said")
    script = steps(*(call("shell", command=edit) + call("submit", path=".") for edit in edits))
    race = await Race(tmp_path, script, agent_turns=2, **saying(tmp_path, GO))
    assert race.state.task.baseline.score == 200
    assert race.state.task.baseline.timed
    assert race.state.best.score == pytest.approx(100)
    assert race.state.best.values == {"BenchmarkA": 100, "BenchmarkB": 100}
    assert "in ns: BenchmarkA 100 to 100, BenchmarkB 400 to 100" in wording.best(race.state)
    assert stored_task(race.state.config).manifest.goal == "min"
    brief = race.events("team_started")[0].brief.system
    assert "A lower score is better" in brief
    assert "the geometric mean of the 2 times that this prints" in brief


@pytest.mark.parametrize(("printed", "checks"), [(GO, 1), ("seconds: 0.4", 2)])
def test_the_baseline_s_repeats_do_not_repeat_the_check(tmp_path, monkeypatch, printed, checks):
    commands = []
    run = PatchVerifier._run

    def noting(self, label, command, *more, **named):
        commands.append(command)
        return run(self, label, command, *more, **named)

    monkeypatch.setattr(PatchVerifier, "_run", noting)
    checked = try_task(RunConfig(**saying(tmp_path, printed), check="true"), print)
    assert checked.ready.task.manifest.goal == "min"
    assert len(checked.baseline.scores) >= 3
    assert commands.count("true") == checks


def test_a_rate_is_maximised_whatever_the_flag_says(tmp_path):
    checked = try_task(RunConfig(**saying(tmp_path, RATE), minimize=True), print)
    assert checked.ready.task.manifest.goal == "max"
    assert "--minimize is ignored" in " ".join(text for _, text in introduction(checked))


@pytest.mark.parametrize(
    ("printed", "flags", "goal"),
    [
        ("12 ms", {}, "min"),
        ("elapsed_seconds: 0.4", {}, "min"),
        ("survived 12 s", {"maximize": True}, "max"),
        ("rows per ms: 12", {}, "max"),
    ],
)
def test_a_printed_time_is_minimised_unless_the_user_says_otherwise(tmp_path, printed, flags, goal):
    checked = try_task(RunConfig(**saying(tmp_path, printed), **flags), print)
    assert checked.ready.task.manifest.goal == goal


async def test_a_task_folder_s_goal_must_agree_with_the_tool(tmp_path):
    toml = 'goal = "max"\nfloor = 0\nanswer = "file"\ndata_only = true\nscore = "cat"'
    task = write_task(tmp_path, toml=toml, files={"starter/answer.txt": GO})
    report = await check_task(RunConfig(task=task), confined=True, tell=print)
    assert report.status == "failed"
    assert 'Set goal = "min"' in report.findings[-1][1]


async def test_among_several_numbers_the_user_chooses_and_the_run_stores_that(tmp_path):
    class Choosing(Prompter):
        def choose_score(self, choices):
            assert list(choices) == ["-2", "last"]
            return "-2"

    with mock_server([]) as server:
        config = RunConfig(**saying(tmp_path, "0.25\n40\n"), server=server.url)
        with pytest.raises(UserError, match=r"--metric -2: 0\.25(.|\n)*--metric last: 40"):
            await asyncio.to_thread(prepare_run, config, Prompter(), tmp_path / "run")
        await asyncio.to_thread(prepare_run, config, Choosing(), tmp_path / "run")
    state = RunFolder(tmp_path / "run").state()
    assert (state.config.metric, state.task.baseline.score) == ("-2", 0.25)
