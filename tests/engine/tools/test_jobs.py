import psutil
import pytest

from support.scripted import Race, call, steps, until
from teamrace.engine.teams.jobs import MOST_RUNNING
from teamrace.engine.tools import shell


@pytest.fixture(autouse=True)
def jobs_start_at_once(monkeypatch):
    monkeypatch.setattr(shell, "FIRST_MOMENTS", 0)


def job(command):
    return call("shell", command=command, background=True)


def sleepers(seconds):
    return [p for p in psutil.Process().children(True) if p.is_running() and seconds in _words(p)]


def _words(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.mark.slow
async def test_a_job_runs_while_the_agent_goes_on_and_a_wait_takes_no_turn(tmp_path):
    script = steps(
        job("echo begun; until [ -e go ]; do sleep 0.05; done; echo found; exit 3"),
        call("shell", command="until [ -s .teamrace/job-1.txt ]; do sleep 0.05; done")
        + call("job", id=1)
        + call("job", id=1, action="wait", seconds=0.1),
        call("write_file", path="go", content="") + call("job", id=1, action="wait"),
    )
    _, _, looked, waited, _, ended = (await Race(tmp_path, script, agent_turns=3)).results()
    assert looked == waited == "begun\n[Job 1 is still running.]"
    assert ended == "begun\nfound\n[Job 1 exited with code 3.]"


@pytest.mark.slow
async def test_the_end_of_a_job_is_announced_once(tmp_path):
    async def script(speaker, turn, request):
        await until(lambda: not turn or race.events("job_ended"))
        return call("submissions") if turn else job("sleep 0.2")

    race = Race(tmp_path, script, agent_turns=4)
    assert "".join((await race).model.heard()).count("[Job 1 exited with code 0.]") == 1


@pytest.mark.slow
async def test_jobs_are_limited_can_be_stopped_and_end_with_the_agent(tmp_path):
    starts = "".join(job(f"sleep 987; echo {n}") for n in range(MOST_RUNNING + 1))

    async def script(speaker, turn, request):
        await until(lambda: len(sleepers("987")) == [0, MOST_RUNNING, MOST_RUNNING - 1][turn])
        return [starts, call("job", id=2, action="Stop"), ""][turn]

    *_, refused, stopped = (await Race(tmp_path, script, agent_turns=3)).results()
    assert "Stop one first" in refused
    assert stopped == "[Job 2 was stopped.]"
    assert not sleepers("987")


@pytest.mark.slow
async def test_after_a_resume_an_agent_is_told_which_jobs_were_lost(tmp_path):
    script = steps(job("echo so far; sleep 986"), call("job", id=1, action="wait"), job("true"))
    async with Race(tmp_path, script, agent_turns=3) as race:
        await until(lambda: race.state.spent.turns == 2 and sleepers("986"))
    await race.resumed()
    assert race.results()[1] == "so far\n[Job 1 was lost when the run stopped.]"
    assert sum("Job 1 was lost" in each.text for each in race.events("message")) == 1
    assert [event.id for event in race.events("job_started")] == [1, 2]


@pytest.mark.slow
async def test_a_command_can_ask_for_more_time_up_to_the_limit_for_jobs(tmp_path):
    script = steps(
        call("shell", command="sleep 0.8")
        + call("shell", command="sleep 0.8; echo done", seconds=2)
        + call("shell", command="sleep 60", seconds=100)
    )
    limits = {"seconds": 0.5, "job_seconds": 2}
    usual, longer, longest = (await Race(tmp_path, script, agent_turns=1, limits=limits)).results()
    assert "up to 2 `seconds`" in usual
    assert longer == "done"
    assert "limit of 2 s" in longest


@pytest.mark.slow
async def test_a_wait_ends_before_the_deadline(tmp_path):
    def script(speaker, turn, request):
        return call("job", id=1, action="wait") if turn else job("sleep 985")

    race = await Race(tmp_path, script, time=5)
    assert race.results()[1] == "[Job 1 is still running.]"
    assert "Submit your best" in race.events("tool_result")[1].footer


async def test_a_job_that_fails_at_once_answers_as_a_command_does(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "FIRST_MOMENTS", 60)
    script = steps(job("python absent.py"), call("shell", command="python absent.py"))
    race = await Race(tmp_path, script, agent_turns=2)
    as_job, as_command = race.results()
    assert as_job == as_command
    assert "absent.py" in as_job
    assert "exited with code 2. Your folder" in as_job
    assert "[Job 1" not in "".join(race.model.heard())


async def test_the_news_of_a_failed_job_has_its_last_lines(tmp_path):
    async def script(speaker, turn, request):
        await until(lambda: turn < 2 or race.events("job_ended"))
        return [
            job("until [ -e go ]; do sleep 0.05; done; seq 1000; echo the cause >&2; exit 3"),
            call("write_file", path="go", content=""),
            call("submissions"),
        ][turn]

    race = Race(tmp_path, script, agent_turns=3)
    footers = "".join(event.footer for event in (await race).events("tool_result"))
    assert "[Job 1 exited with code 3. It last printed:" in footers
    assert "999\n1000\nthe cause]" in footers
    assert "\n500\n" not in footers


@pytest.mark.slow
async def test_an_agent_that_waits_for_a_job_is_not_shown_as_stuck(tmp_path):
    script = steps(job("sleep 600"), *[call("job", id=1)] * 3, call("job", id=1, action="wait"))
    async with Race(tmp_path, script) as race:
        await until(lambda: race.state and race.state.teams[0].agents[0].spent.turns == 5)
        agent = race.state.teams[0].agents[0]
        assert agent.repeats.is_stuck
        assert agent.trouble is None
