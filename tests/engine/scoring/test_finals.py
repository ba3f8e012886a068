"""Who wins a night whose scores are simulated."""

import pytest

from support.nights import Night, at_first, coin, passes, steady, ticks, timing


@pytest.mark.parametrize("later", [None, 2])
@pytest.mark.parametrize("runs", [1, 4, 5, 7])
async def test_a_steady_5_wins_whenever_a_9_turns_out_to_crash_or_to_score_2(runs, later):
    night = Night(0)
    await night.submit(five := steady(5), at_first(runs, 9, later))
    assert await night.finish() is five
    assert night.board.best.score == 5


@pytest.mark.parametrize("seed", range(10))
async def test_sixty_coin_tosses_all_lose_to_a_steady_5(seed):
    night = Night(seed)
    await night.submit(five := steady(5), *[coin(10, 0.4)] * 60)
    assert await night.finish() is five


@pytest.mark.parametrize("lucky_first", [False, True])
async def test_once_a_scorer_is_seen_to_be_random_two_equal_scores_prove_nothing(lucky_first):
    night = Night(0, answer="json")
    five, lucky = steady(5), at_first(2, 10, 0)
    exposed = at_first(1, 20, 0)
    await night.submit(five, *([lucky, exposed] if lucky_first else [exposed, lucky]))
    assert night.board.best.score == (10 if lucky_first else 5)
    assert await night.finish() is five


async def test_a_json_answer_that_was_lucky_twice_falls_at_the_end():
    night = Night(0, answer="json")
    await night.submit(five := steady(5), at_first(2, 10, 0))
    assert night.board.best.score == 10
    assert await night.finish() is five


async def test_coin_tosses_in_json_lose_to_a_steady_5():
    for seed in range(40):
        night = Night(seed, answer="json")
        await night.submit(five := steady(5), *[coin(10, 0.4)] * 20)
        assert await night.finish() is five, seed


async def test_a_coin_toss_that_is_better_on_average_wins_with_its_average():
    night = Night(0)
    await night.submit(steady(5), toss := coin(10, 0.8))
    assert await night.finish() is toss
    assert night.board.best.score == pytest.approx(8, abs=1.5)


async def test_a_best_that_stops_scoring_gives_way_during_the_race():
    night = Night(0, "min", timing(1), timed=True)
    await night.submit(timing(0.2))
    night.answers[night.board.best.file] = steady(None)
    await night.submit(sound := timing(0.5))
    assert night.answers[night.board.best.file] is sound
    assert night.board.candidates(1)[0].why == "fails"


async def test_an_answer_that_lost_only_to_a_fallen_best_gets_another_chance():
    night = Night(0, "min", timing(1), timed=True)
    await night.submit(timing(0.2), second := timing(0.5))
    night.answers[night.board.best.file] = steady(None)
    assert await night.finish() is second
    assert night.board.best.state == "finalist"


async def test_the_scores_before_and_after_are_those_measured_at_the_end():
    speed = [1]
    night = Night(0, "min", lambda chance: speed[0] * timing(1)(chance), timed=True)
    await night.submit(lambda chance: speed[0] * timing(0.5)(chance))
    speed[0] = 0.5
    await night.finish()
    assert night.board.baseline.score == pytest.approx(0.5, rel=0.15)
    assert night.board.best.score == pytest.approx(0.25, rel=0.15)


async def test_each_benchmark_is_shown_by_its_medians_from_the_same_rounds():
    speed = [1]
    night = Night(0, "min", timing(1), timed=True)
    judge = night.judge

    async def with_an_untouched_benchmark(answer, cases=None):
        values = {"other": timing(speed[0])(night.chance)}
        return (await judge(answer)).model_copy(update={"values": values})

    night.judge = with_an_untouched_benchmark
    await night.submit(timing(0.5))
    speed[0] = 4
    await night.finish()
    assert night.board.best.values_before["other"] == pytest.approx(4, rel=0.15)
    assert night.board.best.values["other"] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("seed", range(5))
async def test_a_noisy_head_start_yields_only_to_a_true_gain(seed):
    night = Night(seed, "min", timing(1), timed=True, head_start=(start := timing(0.5)))
    await night.submit(*[timing(0.5)] * 5)
    assert await night.finish() is start
    await night.submit(gain := timing(0.3))
    assert await night.finish() is gain


@pytest.mark.parametrize(
    ("start", "gain"),
    [
        ({"goal": "min", "timed": True, "baseline": ticks(1)}, ticks(0.9)),
        ({"baseline": passes(0.7)}, passes(0.77)),
    ],
    ids=["a coarse clock", "flaky tests"],
)
async def test_with_few_values_no_gain_loses_and_a_tenth_wins(start, gain):
    night = Night(0, **start)
    await night.submit(*[start["baseline"]] * 30)
    assert await night.finish() is None
    await night.submit(gain)
    assert await night.finish() is gain
