"""Simulated nights with many teams, and with a machine or a starting point that fails."""

import pytest

from support.nights import Night, at_first, coin, steady, timing
from teamrace.engine.scoring import judge
from teamrace.engine.scoring.finals import MOST_AT_ONCE
from teamrace.verifiers.common.errors import UserError


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(judge, "_RETRY_SECONDS", 0)


def disk_is_full(chance):
    raise OSError("The disk is full.")


def timed_night(**more):
    return Night(0, "min", timing(1), timed=True, **more)


async def test_teams_beyond_one_heat_are_all_measured_and_the_fastest_wins():
    night = timed_night()
    teams = range(1, MOST_AT_ONCE + 3)
    for team in teams[:-1]:
        await night.submit(timing(0.5), team=team)
    await night.submit(timing(0.7), team=teams[-1])
    # It seemed the slowest, so it is in the second heat.
    night.answers[night.board.best_of(teams[-1]).file] = fastest = timing(0.2)
    assert await night.finish() is fastest
    assert {night.board.best_of(team).state for team in teams} == {"finalist"}
    assert night.board.best.score / night.board.baseline.score == pytest.approx(0.2, rel=0.25)


async def test_a_head_start_that_fails_at_the_end_is_set_aside():
    night = timed_night(head_start=timing(0.5))
    await night.submit(gain := timing(0.2))
    night.answers["head-start"] = steady(None)
    assert await night.finish() is gain
    assert (night.board.head_start.state, night.board.head_start.why) == ("set_aside", "fails")


@pytest.mark.parametrize(
    ("make_night", "answer", "when"),
    [(lambda: Night(0), steady(5), "scored again"), (timed_night, timing(0.5), "measured again")],
)
async def test_a_fault_in_the_finals_costs_the_best_nothing(make_night, answer, when):
    night = make_night()
    await night.submit(answer)
    file = night.board.best.file
    night.answers[file] = disk_is_full
    with pytest.raises(UserError, match=f"while the bests were {when}.*disk is full"):
        await night.finish()
    assert night.board.best.file == file
    night.answers[file] = answer
    assert await night.finish() is answer


async def test_no_winner_is_named_while_a_submission_cannot_be_judged():
    night = Night(0)
    await night.submit(steady(5), disk_is_full)
    (file,) = night.board.pending
    with pytest.raises(UserError, match="on a submission that came in time"):
        await night.finish()
    night.answers[file] = nine = steady(9)
    assert await night.finish() is nine
    assert night.board.pending == {}


async def test_a_first_answer_that_varies_scores_the_mean_of_fresh_runs():
    night = Night(0)
    await night.submit(at_first(1, 100, 4))
    assert (night.board.best.score, night.board.best.varies) == (4, True)


async def test_an_answer_that_crashes_during_its_comparison_does_not_count():
    night = Night(0, baseline=coin(2, 0.5, low=1))
    await night.submit(at_first(2, 9, None))
    assert night.events[-1].outcome == "invalid"
    assert await night.finish() is None
