import pytest

from support.scripted import Race, call, steps, until
from support.tasks import write_task
from teamrace.engine.record import results
from teamrace.tui import wording

SCORER = "def score(answer, cases):\n    return answer[cases]\n"
RULES = 'goal = "max"\nfloor = 0\n'


def submit(**scores):
    return call("submit", answer=scores)


@pytest.mark.slow
async def test_only_the_last_valid_submission_is_graded_and_only_at_the_deadline(tmp_path):
    task = write_task(tmp_path, SCORER, RULES + "graded_at_deadline = true")
    replies = [submit(live=9, final=800), submit(live=1, final=700), call("submit", answer="{")]
    race = await Race(
        tmp_path, steps(*replies, submit(live=2, final=600)), task=task, agent_turns=3
    )
    assert (race.state.best.score, race.state.teams[0].practice) == (700, 9)
    await race.resumed(agent_turns="4")
    assert race.state.best.score == 600
    assert "700" not in str(race.results())


async def test_a_stopped_run_has_no_grade_until_it_is_finished(tmp_path):
    task = write_task(tmp_path, SCORER, RULES + "graded_at_deadline = true")
    script = steps(
        submit(live=1, final=7),
        call("shell", command="sleep 99"),
        call("shell", command="sleep 99"),
    )
    async with Race(tmp_path, script, task=task) as race:
        await until(lambda: race.events("tool_started"))
    assert race.state.best is None
    assert "--finish" in wording.best(race.state)
    await race.resumed(finish=True)
    assert (race.state.status, race.state.best.score, race.state.spent.turns) == ("finished", 7, 2)


async def test_the_best_is_also_scored_on_unseen_cases_which_choose_nothing(tmp_path):
    task = write_task(tmp_path, SCORER, RULES + "unseen = true")
    script = steps(submit(live=5, unseen=99), submit(live=1, unseen=100))
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    summary = results.summary(race.folder, race.state)
    assert (summary["best"]["score"], summary["unseen"]) == (5, 99)
    assert "On unseen cases it scores 99" in wording.best(race.state)
