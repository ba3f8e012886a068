"""Seeded mixes of faults, kills, rescoring, culling and budgets, held against a simple model."""

import asyncio
import contextlib
import json
import random
from pathlib import Path

import pytest

from support.scripted import Race, call, until
from support.tasks import write_task
from teamrace.engine.analysis.samples import samples_of
from teamrace.engine.client.rescore_preview import adopt, preview
from teamrace.engine.scoring import judge
from teamrace.verifiers.answer_verifier import AnswerVerifier
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.runner import MachineFaultError
from teamrace.verifiers.verdict import Verdict, ruling

TEAMS, SIZE, TURNS = 4, 2, 8


def score_of(value, modulus):
    return None if value % 5 == 0 else value % modulus


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))]
)
async def test_the_best_the_samples_and_the_budget_agree_with_the_model(
    tmp_path, monkeypatch, seed
):
    chance, scorer = (
        random.Random(seed),
        Path(task := write_task(tmp_path, "score = 101"), "score.py"),
    )

    async def verdict(verifier, submission, cases=None):
        await asyncio.sleep(chance.random() / 100)
        if is_faulty and chance.random() < 0.4:
            raise MachineFaultError("It could not be judged.")
        score = score_of(json.loads(submission)["value"], int(scorer.read_text().split()[-1]))
        return ruling("invalid", "no") if score is None else Verdict(outcome="valid", score=score)

    monkeypatch.setattr(AnswerVerifier, "judge", verdict)
    monkeypatch.setattr(judge, "_RETRY_SECONDS", 0)

    def script(speaker, turn, request):
        return call("submit", answer={"value": chance.randrange(1000)})

    shape = {"teams": TEAMS, "team_size": SIZE, "agent_turns": TURNS, "cull": seed % 2 == 0}
    race, budget, change = Race(tmp_path, script, task=task, **shape), TEAMS * SIZE * TURNS, {}
    for step in range(4):
        is_faulty, stop_at = True, chance.randrange(3, 15) * (step + 1)
        async with race.resumed(**change) if step else race:
            await until(lambda n=stop_at: race.running.done() or race.state.spent.turns >= n)
        is_faulty, racing = False, sum(not team.stopped for team in race.state.teams)
        if chance.random() < 0.6:
            scorer.write_text(f"score = {chance.randrange(50, 200)}")
            with contextlib.suppress(UserError):
                if chance.random() < 0.5:
                    await adopt(race.folder, [each.now async for each in preview(race.folder)])
        more = chance.randrange(1, 4)
        total = race.state.config.agent_turns + more
        change = {"agent_turns": chance.choice([f"+{more}", str(total)])}
        budget += more * SIZE * racing
    state = (await race.resumed(**change)).state

    scores = {team: [] for team in range(1, TEAMS + 1)}
    for event in race.events("submission"):
        value = json.loads((race.folder.team(event.team) / event.file).read_text())["value"]
        scores[event.team].append(score_of(value, int(scorer.read_text().split()[-1])))
    valid = [[score for score in own if score is not None] for own in scores.values()]
    assert (state.status, state.board.pending, state.board.unjudged) == ("finished", {}, {})
    assert state.best.score == max(map(max, filter(None, valid)))
    assert [sample.score for sample in samples_of(state)] == [max(own, default=0) for own in valid]
    assert [(team.valid, team.submissions) for team in state.teams] == [
        (len(good), len(own)) for good, own in zip(valid, scores.values(), strict=True)
    ]
    assert budget - 2 * SIZE < state.spent.turns <= budget  # Culling cannot split a turn.
