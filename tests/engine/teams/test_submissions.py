"""Which varying scores count, in a race whose verifier gives seeded measurements."""

import asyncio
import contextlib
import json
import random

import pytest

from support.scripted import Race, call, steps
from support.tasks import write_task
from teamrace.tui import wording
from teamrace.verifiers.answer_verifier import AnswerVerifier
from teamrace.verifiers.verdict import Verdict

TIMED = 'goal = "min"\nfloor = 99\ntimed = true'


@pytest.fixture
def measured(monkeypatch):
    """An answer's `value`, with 10% of noise. `lucky` is its value in its first so many runs."""
    chance, runs = random.Random(1), {}

    async def judge(verifier, submission, cases=None):
        answer, runs[submission] = json.loads(submission), runs.get(submission, 0) + 1
        value = 0.1 if runs[submission] <= answer.get("lucky", 0) else answer["value"]
        return Verdict(outcome="valid", score=value * chance.lognormvariate(0, 0.1))

    monkeypatch.setattr(AnswerVerifier, "judge", judge)
    return runs


def racing(tmp_path, *teams):
    def script(speaker, turn, request):
        with contextlib.suppress(IndexError):
            return call("submit", answer=teams[speaker.team - 1][turn])
        return ""

    task = write_task(tmp_path, toml=TIMED, files={"starter/answer.json": '{"value": 10}'})
    return Race(tmp_path, script, task=task, teams=len(teams), agent_turns=max(map(len, teams)))


async def test_a_lucky_first_timing_does_not_count_and_a_true_gain_does(tmp_path, measured):
    race = await racing(tmp_path, [{"value": 8}, {"value": 8, "lucky": 1}, {"value": 4}])
    first, lucky, better = [v for v in race.events("verdict") if v.stage == "confirm"]
    assert (first.counts, lucky.counts, better.counts) == (True, False, True)
    assert better.gain.low < 2 < better.gain.high
    assert "95% interval" in race.results()[2]
    assert race.state.best.score == pytest.approx(4, rel=0.1)


async def test_the_measurement_at_the_end_decides_the_winner(tmp_path, measured):
    race = await racing(tmp_path, [{"value": 7, "lucky": 6}], [{"value": 5}], [{"value": 9}])
    during = [v.score for v in race.events("verdict") if v.stage == "confirm" and v.team == 1]
    state = race.state
    assert during[0] < 1
    assert (state.best.team, state.best.state) == (2, "finalist")
    assert [team.best_score for team in state.teams] == pytest.approx([7, 5, 9], rel=0.1)
    assert state.history[-1].score == state.best.score == min(s.score for s in state.history)
    assert "resume --finish" not in wording.best(state)


async def test_a_crowd_s_submissions_are_judged_a_few_at_a_time(tmp_path, monkeypatch):
    under_way, most = 0, 0

    async def judge(verifier, submission, cases=None):
        nonlocal under_way, most
        under_way += 1
        most = max(most, under_way)
        await asyncio.sleep(0.05)
        under_way -= 1
        return Verdict(outcome="valid", score=1)

    monkeypatch.setattr(AnswerVerifier, "judge", judge)
    monkeypatch.setattr("teamrace.engine.hosts.local_host.cpu_count", lambda: 1)
    monkeypatch.setattr("teamrace.engine.scoring.judge._RULING_SECONDS", 60)
    script = steps(call("submit", answer={"value": 1}))
    race = await Race(tmp_path, script, task=write_task(tmp_path), team_size=10, agent_turns=1)
    assert len(race.results()) == 10
    assert most == 2
