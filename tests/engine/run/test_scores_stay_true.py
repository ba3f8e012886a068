"""Nothing that was submitted is dropped, and no figure goes stale."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from support.processes import teamrace
from support.scripted import Race, call, steps, until
from support.tasks import ECHO_SCORER, write_task
from teamrace.engine.analysis.samples import samples_of
from teamrace.engine.client.rescore_preview import adopt, preview
from teamrace.engine.record import events
from teamrace.engine.record.fold import fold
from teamrace.engine.record.log import Query
from teamrace.engine.run import verifier_recovery
from teamrace.engine.scoring import judge
from teamrace.engine.viewing.turns import turns_of
from teamrace.verifiers.answer_verifier import AnswerVerifier
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.runner import MachineFaultError

RULES = 'goal = "max"\nfloor = 0\n'
BY_CASES = "def score(answer, cases):\n    return answer[cases]\n"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(judge, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(verifier_recovery, "RETRY_SECONDS", 0.1)


def submitting(*values):
    return steps(*(call("submit", answer={"value": value}) for value in values))


@pytest.mark.slow
async def test_a_verdict_under_way_at_the_deadline_is_given(tmp_path):
    scorer = "import time\ndef score(answer):\n    time.sleep(1.5)\n    return answer['value']\n"
    race = await Race(tmp_path, submitting(7, 9), task=write_task(tmp_path, scorer), time=1)
    assert (race.state.reason, race.state.best.score, race.state.board.pending) == (
        "The time is up.",
        7,
        {},
    )


@pytest.mark.slow
async def test_a_fault_of_the_machine_is_no_verdict_and_the_answer_is_judged_later(
    tmp_path, monkeypatch
):
    real = AnswerVerifier.judge

    async def short_of_disk(verifier, answer, cases):
        if not race.state.teams[0].done:
            raise MachineFaultError("It could not be judged in /somewhere.")
        return await real(verifier, answer, cases)

    monkeypatch.setattr(AnswerVerifier, "judge", short_of_disk)
    race = Race(tmp_path, submitting(7), task=write_task(tmp_path), agent_turns=1)
    assert "no fault of yours" in (await race).results()[0]
    team = race.state.teams[0]
    assert (team.best_score, team.valid, team.submissions) == (7, 1, 1)


@pytest.mark.slow
async def test_a_lucky_run_of_a_random_answer_does_not_count(tmp_path):
    files = {"starter/program.py": "print('{\"value\": 0.2}')"}
    task = write_task(tmp_path, toml=RULES + 'answer = "program"', files=files)
    program = "import random; print('{\"value\": %%f}' %% (%s + random.uniform(-0.01, 0.01)))"
    script = steps(*(call("submit", answer=program % mean) for mean in (0.5, 0.9)))
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    counted = [v for v in race.events("verdict") if v.counts]
    assert [v.stage for v in counted] == ["confirm", "confirm", "remeasure"]
    assert all(v.runs > 2 for v in counted)
    assert race.state.best.score == pytest.approx(0.9, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("put_back", [True, False])
@pytest.mark.parametrize("file", ["score.py", "input/scale.py", "scale.txt"])
async def test_an_edited_scorer_pauses_the_run_and_scales_are_never_mixed(tmp_path, file, put_back):
    async def script(speaker, turn, request):
        if turn == 1:
            edited.write_text(files[file].replace("10", "1"))
        await until(lambda: turn < 2 or race.events("paused"))
        return call("submit", answer={"value": (5, 9, 1, 1)[turn]})

    files = {
        "score.py": "from scale import BY\n"
        "score = lambda a: a['value'] * 10 * BY * int(open('scale.txt').read())",
        "input/scale.py": "BY = 10",
        "scale.txt": "10",
    }
    edited = Path(task := write_task(tmp_path, files=files), file)
    async with Race(tmp_path, script, task=task, agent_turns=4) as race:
        await until(lambda: "has been edited" in race.state.pauses.get("verifier", ""))
        assert race.state.best.score == 5000
        if put_back:
            edited.write_text(files[file])
        else:
            await race.tell("continue")
        await race.running
    assert (race.state.best.score, race.state.teams[0].valid) == (9000 if put_back else 900, 4)


@pytest.mark.slow
async def test_a_resume_with_a_new_scorer_scores_everything_again(tmp_path):
    task = write_task(tmp_path)
    race = await Race(tmp_path, submitting(50, 2), task=task, agent_turns=1)
    Path(task, "score.py").write_text(ECHO_SCORER.replace("]", "] % 10"))
    assert (await race.resumed(agent_turns="2")).state.best.score == 2


@pytest.mark.slow
async def test_the_last_submission_is_graded_whichever_verdict_came_last(tmp_path):
    task = write_task(tmp_path, BY_CASES, RULES + "graded_at_deadline = true")
    script = steps(*(call("submit", answer={"live": 1, "final": final}) for final in (8, 3)))
    race = await Race(tmp_path, script, task=task, agent_turns=2)
    first, second, _ = race.events("verdict")
    assert fold(race.state, first).teams[0].agents[0].last_valid == second.seq


@pytest.mark.slow
async def test_a_scorer_that_fails_on_the_final_cases_leaves_a_run_to_resume(tmp_path):
    task = write_task(tmp_path, BY_CASES, RULES + "graded_at_deadline = true")
    race = await Race(tmp_path, steps(call("submit", answer={"live": 4})), task=task, agent_turns=1)
    assert race.state.status == "failed"
    assert "on the final cases" in race.state.reason
    Path(task, "score.py").write_text(BY_CASES.replace("[cases]", "['live']"))
    assert ((await race.resumed()).state.status, race.state.best.score) == ("finished", 4)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["unseen", "graded_at_deadline"])
async def test_every_figure_follows_a_rescoring(tmp_path, rule):
    scorer = "def score(answer, cases):\n    return answer['value'] + (cases != 'live')\n"
    files = {"starter/answer.json": '{"value": 1}'}
    task = write_task(tmp_path, scorer, f"{RULES}{rule} = true", files)
    race = await Race(tmp_path, submitting(2, 9), task=task, agent_turns=2)
    Path(task, "score.py").write_text(
        scorer.replace("return", "return 'Too large.' if answer['value'] > 5 else 10 *")
    )
    await adopt(race.folder, [each.now async for each in preview(race.folder)])
    state, is_graded = race.state, rule != "unseen"
    team = state.teams[0]
    assert (state.status, state.best.score) == ("finished", 21 if is_graded else 20)
    assert (team.practice if is_graded else state.unseen.score) == (20 if is_graded else 21)
    assert (state.task.baseline.score, team.valid, team.submissions) == (10 + is_graded, 1, 2)
    turns = turns_of(race.folder.find_events(Query(team=1, agent=1)))
    marks = [[e for e in turn.effects if getattr(e, "stage", "") == "rescore"] for turn in turns]
    assert [[verdict.score for verdict in own] for own in marks] == [[20], [None], []]


@pytest.mark.slow
async def test_a_new_total_adds_to_what_culling_gave_and_one_below_the_spending_is_refused(
    tmp_path,
):
    async def script(speaker, turn, request):
        await (asyncio.Future() if race.state.checkpoints else asyncio.sleep(0))
        return call("submit", answer={"value": speaker.team})

    settings = {
        "teams": 2,
        "dollars": 10,
        "cull": True,
        "prices": {"input": 0, "cached": 0, "output": 2e4},
    }
    race = Race(tmp_path, script, task=write_task(tmp_path), **settings)
    async with race:
        await until(lambda: race.state.teams[0].culled)
        before = race.state.teams[1].spec.dollars
        await race.tell("budget", budget={"dollars": 12})
        assert before > 5
        assert race.state.teams[1].spec.dollars == pytest.approx(before + 2)
        for budget in ({"time": "0.001"}, {"dollars": 1}, {"agent_tokens": 1}):
            with pytest.raises(UserError, match="already spent"):
                await race.tell("budget", budget=budget)
        assert race.state.status == "running"


@pytest.mark.slow
async def test_a_team_that_was_starved_of_cores_is_no_sample(tmp_path):
    race = await Race(tmp_path, submitting(1), task=write_task(tmp_path), teams=3, agent_turns=1)
    state = race.state
    for team, cpu, waited in ((1, 60, 40), (2, 10, 90), (3, 10, 0)):
        fold(
            state,
            events.MachineUsed(team=team, cpu_seconds=cpu, waited_seconds=waited, elapsed=100),
        )
    assert [sample.status for sample in samples_of(state)] == ["ok", "starved", "ok"]


@pytest.mark.slow
def test_what_a_zeroed_page_leaves_is_recovered_and_the_loss_is_stated(tmp_path):
    stored = Path(__file__).parents[2] / "stored/format-2"
    whole = teamrace("export", shutil.copytree(stored, tmp_path / "whole"), "--events").stdout
    pages = (stored / "events.db").stat().st_size // 4096
    for page in (0, 1, pages // 2):
        run = shutil.copytree(stored, tmp_path / str(page))
        with (run / "events.db").open("r+b") as file:
            os.pwrite(file.fileno(), bytes(4096), page * 4096)
        result = teamrace("export", run, "--events")
        lines = result.stdout.splitlines()
        assert len(lines) > 90
        assert set(lines) <= set(whole.splitlines())
        assert len({json.loads(line)["seq"] for line in lines}) == len(lines)
        assert (
            f"{len(lines)} events were recovered, and {110 - len(lines)} are lost" in result.stderr
        )
