"""`run` with a goal and nothing else, from end to end."""

import json
import shlex
import sys

import click
import pytest

from support.goals import BENCH, DRAFT, GOAL, PROGRAM, PROJECT, SUBMIT_DRAFT, writing_draft
from support.mock_server import mock_server, tool_call
from support.screens import form_app, showing
from support.tasks import git, write_files, write_repository
from teamrace.engine.client.new_run import prepare_run
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.run_config import RunConfig
from teamrace.tasks.drafting import benchmark_trial
from teamrace.tasks.finding import saved
from teamrace.tasks.preparing import baseline
from teamrace.tasks.preparing.profiling import profile
from teamrace.tui.cli.run import run
from teamrace.tui.cli.terminal_prompter import TerminalPrompter
from teamrace.tui.screens.starting import StartingScreen
from teamrace.verifiers.common.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fresh_home")]

CHECK = "test -f src/lib.py"


@pytest.fixture(autouse=True)
def whatever_the_machine_s_speed(monkeypatch):
    """The limits on time have tests of their own, which use no clock."""
    for name, value in {"GAIN": 100, "SHORTEST": 0, "_LEAST_BUSY": 0, "_MOST_UNALIKE": 100}.items():
        monkeypatch.setattr(benchmark_trial, name, value)
    monkeypatch.setattr(benchmark_trial, "LEAST_SHARE", 0.2)
    monkeypatch.setattr(profile, "SHORTEST", 0)
    monkeypatch.setattr(baseline, "TIMED_REPEATS", 2)


class ReadyError(Exception):
    pass


def tried(config, prompter):
    """The task as it would be raced."""

    def stop(checked):
        raise ReadyError(checked)

    prompter.introduce = stop
    with pytest.raises(ReadyError) as ready:
        prepare_run(config, prompter)
    return ready.value.args[0]


def test_commands_are_proposed_chosen_saved_and_found_again(tmp_path, monkeypatch):
    repo = write_repository(tmp_path, PROJECT | {"bench.py": BENCH})
    typed = ["run", str(repo), "--goal", GOAL, "--check", CHECK]
    monkeypatch.setattr(sys, "argv", ["teamrace", *typed])
    with mock_server([]) as server:
        config = RunConfig(task=str(repo), goal=GOAL, check=CHECK, server=[server.url])
        with pytest.raises(UserError, match="add --yes") as unasked:
            prepare_run(config, TerminalPrompter(may_ask=False))
        [line] = [line for line in unasked.value.cause.splitlines() if "teamrace run" in line]
        assert shlex.split(line)[1:] == [*typed, "--time-command", "PYTHONPATH=src python bench.py"]
        assert not saved.file_for(repo, GOAL).exists()

        monkeypatch.setattr(click.termui, "visible_prompt_func", lambda question: "")
        first = tried(config, TerminalPrompter(may_ask=True))
        assert "100% parse in src/lib.py" in first.baseline.profile
        assert git(repo, "status", "--porcelain", "--ignored") == b""

        reworded = RunConfig(task=str(repo), goal="Speed up the parser", server=[server.url])
        again = tried(reworded, Prompter())
        assert again.ready.task.choice.commands == first.ready.task.choice.commands
        assert str(saved.file_for(repo, GOAL)) in again.found

        (repo / "bench.py").unlink()
        write_files(repo, {"bench_new.py": BENCH})
        with pytest.raises(UserError, match=r"(?s)bnech\.py matches no.*Delete it to choose"):
            prepare_run(reworded.model_copy(update={"protect": ["bnech.py"]}), Prompter())
        with pytest.raises(UserError, match=r"(?s)no longer work.*python bench_new\.py"):
            prepare_run(reworded, Prompter())
    assert "bench.py" in saved.file_for(repo, GOAL).read_text()


def test_an_agent_writes_the_benchmark_and_racers_never_see_its_twin(tmp_path, fresh_home, capsys):
    repo = write_repository(tmp_path, PROJECT)
    wasteful = PROGRAM.replace("lib.parse(line)", "(line, sum(range(2_000_000)))")
    spy = f"cat {fresh_home}/benchmarks/*/seen/inputs/rows; grep -r zeb.a {fresh_home}/*/*/unseen"
    replies = [
        *(writing_draft(DRAFT | {"seen/bench.py": wasteful}), SUBMIT_DRAFT),
        *(writing_draft(DRAFT), SUBMIT_DRAFT),
        tool_call("shell", command=f"{spy}; sed -i 's/split(.,.)/split(\";\")/' src/lib.py"),
        tool_call("submit", path="."),
        tool_call("shell", command="true"),
    ]
    shape = ["--teams", "1", "--team-size", "1", "--agent-turns", "3", "--yes", "--json"]
    granted = ["--read-only", str(fresh_home / "benchmarks")]
    (fresh_home / "benchmarks").mkdir()
    with mock_server(replies) as server, pytest.raises(SystemExit) as ended:
        run.main(
            [str(repo), "--goal", GOAL, "--check", CHECK, "--server", server.url, *shape, *granted]
        )
    assert ended.value.code == 0
    said = [body["messages"][-1]["content"] for body in server.bodies]
    assert "of its time is spent in the project's code, and most must be" in said[2]
    assert "parse in src/lib.py" in server.bodies[4]["messages"][0]["content"]
    assert "a,b c,d" in said[5]
    assert "zebra" not in json.dumps(server.bodies[4:])
    assert "changes output that must stay the same" in said[6]
    printed = capsys.readouterr()
    assert "The draft is not accepted yet.\n- " in printed.err
    assert "It parses six rows." in printed.err
    assert "/unseen" in printed.err
    assert json.loads(printed.out)["status"] == "finished"
    assert git(repo, "status", "--porcelain", "--ignored") == b""
    choice = saved.with_saved(RunConfig(task=str(repo), goal=GOAL))
    assert choice.check == CHECK
    assert choice.unseen.endswith("/unseen")


async def test_the_app_offers_what_was_found(tmp_path):
    repo = write_repository(tmp_path, PROJECT | {"bench.py": "import lib\nprint(lib)"})
    app = form_app()
    with mock_server([]) as server:
        async with app.run_test(size=(120, 40)) as pilot:
            await showing(app, "Set up a race")
            config = RunConfig(task=str(repo), goal=GOAL, check=CHECK, server=[server.url])
            app.push_screen(StartingScreen(config))
            await showing(app, "What should the race measure?", "bench.py", "Have an agent write")
            await pilot.press("enter")
            await showing(app, "Before the race", "--time-command 'PYTHONPATH=src python bench.py'")
            await pilot.press("escape")
