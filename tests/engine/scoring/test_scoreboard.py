"""Seeded orders of verdicts, falls, kills and rescores, held against a plain list of the truth."""

import random

import pytest

from support.nights import Night, steady
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import events
from teamrace.engine.record.fold import fold
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.scoreboard import KEPT, Scoreboard
from teamrace.tasks.preparing.noise import Baseline

TEAMS, SIZE = 3, 2


class Log:
    def __init__(self, goal="max", head_start=None, baseline=None):
        start = head_start and events.HeadStart(run="r", score=head_start, file="head-start")
        timings = Baseline(scores=[baseline], timed=True) if baseline else Baseline()
        self.facts = events.TaskFacts(
            name="t", goal=goal, floor=0, params={}, best_known=None
        ).model_copy(update={"head_start": start, "baseline": timings})
        repository = {"goal": "g", "score": "s"} if baseline else {}
        config = RunConfig(task="t", teams=TEAMS, team_size=SIZE, seed=0, **repository)
        self.state = fold(
            None, events.RunStarted(seq=1, run_id="r", config=config, task=self.facts)
        )

    def add(self, event):
        fold(self.state, event.model_copy(update={"seq": self.state.seq + 1}))
        return self.state.seq

    def verdict(self, team, number, score, stage="live", **more):
        return self.add(
            events.VerdictGiven(
                **dict.fromkeys(("sha256", "feedback", "scorer"), "x"),
                team=team,
                agent=1 + number % SIZE,
                submission=number,
                file=str(number),
                outcome="invalid" if score is None else "valid",
                valid=score is not None,
                score=score,
                stage=stage,
                **{"counts": score is not None} | more,
            )
        )

    def kill(self):
        """An engine starts again from what was stored."""
        self.state = RunState.model_validate_json(self.state.model_dump_json())


@pytest.mark.parametrize("seed", range(40))
def test_the_winner_is_always_the_best_candidate_still_standing(seed):
    chance = random.Random(seed)
    sign = chance.choice([1, -1])
    head_start = chance.choice([None, 10])
    log = Log("max" if sign > 0 else "min", head_start)
    standing = {}  # By team and number: the score, and the verdict that made it count.
    submitted = []

    def judge(key, stage):
        score = chance.choice([None, *range(20)])
        counts = score is not None and chance.random() < 0.8
        seq = log.verdict(*key, score, stage, counts=counts)
        if counts:
            standing[key] = score, seq

    def top(entries):
        return min(entries, key=lambda entry: (-sign * entry[0], entry[1]), default=None)

    for number in range(1, 60):
        step = chance.choices(["submit", "remeasure", "kill", "rescore"], [12, 6, 2, 1])[0]
        if step == "submit":
            submitted.append((chance.randint(1, TEAMS), number))
            judge(submitted[-1], "live")
        elif step == "remeasure" and standing:
            key = chance.choice(sorted(standing))
            _, seq = standing.pop(key)
            score = chance.choice([None, None, chance.randrange(20)])
            counts = score is not None and chance.random() < 0.7
            log.verdict(*key, score, "remeasure", counts=counts, corrects=seq)
            if counts:
                standing[key] = score, seq
        elif step == "kill":
            log.kill()
        elif step == "rescore":
            log.add(events.ScoresCleared(task=log.facts))
            standing.clear()
            for key in submitted:
                judge(key, "rescore")

        best = log.state.best
        starts = [(head_start, 0)] if head_start else []
        assert (best and (best.score, best.seq)) == top([*standing.values(), *starts])
        for team in log.state.teams:
            expected = top(entry for key, entry in standing.items() if key[0] == team.number)
            assert (team.best and (team.best.score, team.best.seq)) == expected
            assert (team.history[-1].score if team.history else None) == team.best_score
    assert log.state.winner is None
    log.add(events.RunEnded(status="finished", reason=""))
    assert log.state.winner == log.state.best


@pytest.mark.parametrize("seed", range(20))
async def test_so_it_is_when_more_fall_than_the_scoreboard_keeps(seed):
    chance = random.Random(seed)
    night = Night(seed)
    scores = [chance.randrange(100) for _ in range(150)]
    for score in scores:
        await night.submit(steady(score), team=chance.randint(1, 2))
    sound = []
    for event in night.events:
        if event.type == "verdict" and (event.score > 60 or chance.random() < 0.5):
            night.answers[event.path] = steady(None)  # From now on it crashes.
        elif event.type == "verdict":
            sound.append(event.score)
    assert all(len(own) <= 2 * KEPT for own in night.board.teams.values())
    await night.finish()
    assert night.board.best.score == max(sound)


def test_a_team_s_copy_knows_nothing_of_other_teams():
    log = Log()
    log.verdict(1, 1, 5)
    log.verdict(2, 1, 9)
    copy = Scoreboard.model_validate_json(log.state.board.for_team(1).model_dump_json())
    assert copy.best.score == 5


def test_a_fresh_baseline_moves_every_timing_onto_its_scale():
    log = Log("min", baseline=10)
    seq = log.verdict(1, 1, 5, "confirm")
    log.verdict(2, 1, 8, "confirm")
    log.verdict(1, 1, 10, "remeasure", corrects=seq, beside={"baseline": 20})
    assert log.state.baseline_score == 20
    assert [team.best_score for team in log.state.ranking()] == [10, 16, None]
    assert [step.score for step in log.state.teams[1].history] == [16]


def test_an_older_log_keeps_its_result_though_nothing_rose_in_it():
    log = Log("min", baseline=10)
    log.verdict(1, 1, 9, "confirm")
    log.verdict(1, 2, 8, "confirm")
    log.verdict(1, 2, 9.9, "remeasure", counts=False)
    assert log.state.best is None
