"""The sequential test, on seeded timings with 15% of noise and an occasional long stall."""

import math
import random

import pytest

from teamrace.verifiers.comparison import MOST_PAIRS, RISK, Comparison


def timing(chance, seconds):
    return seconds * chance.lognormvariate(0, 0.15) * (3 if chance.random() < 0.01 else 1)


def compared(seed, seconds, submission=1):
    chance = random.Random(seed)
    earlier = [timing(chance, 1) for _ in range(9)]
    test = Comparison(-1, True, MOST_PAIRS, RISK / submission, earlier)
    while not test.outcome:
        test.pairs.append((timing(chance, seconds), timing(chance, 1)))
    return test


@pytest.mark.slow
def test_a_true_gain_of_a_tenth_counts_and_lies_within_its_interval():
    tests = [compared(seed, 0.9, submission=seed + 1) for seed in range(100)]
    assert sum(test.outcome == "won" for test in tests) >= 90
    assert (
        sum(test.gain.low < 1 / 0.9 < test.gain.high for test in tests) >= 80
    )  # Stopping early costs some.


def test_a_hundred_patches_that_change_nothing_hardly_ever_count():
    assert sum(compared(seed, 1, seed + 1).outcome == "won" for seed in range(100)) <= 2


@pytest.mark.parametrize(("seconds", "outcome"), [(0.5, "won"), (2, "lost")])
def test_a_plain_case_is_decided_in_three_pairs(seconds, outcome):
    tests = [compared(seed, seconds, submission=500) for seed in range(100)]
    assert {test.outcome for test in tests} == {outcome}
    assert sum(len(test.pairs) == 3 for test in tests) >= 85


def test_scores_that_may_be_negative_are_compared_by_their_difference():
    test = Comparison(1, False, MOST_PAIRS, pairs=[(-1.0, -3.0), (-1.1, -3.0), (-0.9, -3.0)] * 3)
    assert (test.outcome, test.gain.is_ratio) == ("won", False)
    assert math.isclose(test.score_beside(-3), -1)
    assert test.gain.low < 2 < test.gain.high


def decided(draw, against, earlier=(), cap=MOST_PAIRS, *, is_timing=False):
    test = Comparison(1, is_timing, cap, earlier=earlier)
    while not test.outcome:
        test.pairs.append((draw(), against))
    return test


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_coin_toss_does_not_beat_a_steady_score_that_is_higher_on_average(jitter):
    chance = random.Random(0)

    def toss():
        return (10 if chance.random() < 0.4 else 0) + chance.uniform(0, jitter)

    assert sum(decided(toss, 5).outcome == "won" for _ in range(500)) <= 1


@pytest.mark.parametrize("is_timing", [False, True])
def test_equal_gains_count_as_tosses_of_a_coin(is_timing):
    test = decided(lambda: 10, 5, earlier=[5, 5, 6, 5, 5], is_timing=is_timing)
    assert (test.outcome, len(test.pairs)) == ("won", 8)  # 2⁻⁸ is just under the risk.


def test_a_slow_answer_that_wins_every_pair_may_go_past_the_cap():
    assert decided(lambda: 10, 5, cap=4).outcome == "won"


def test_a_few_ties_do_not_end_a_comparison():
    scores = iter([5] * 6 + [6] * 99)
    assert decided(lambda: next(scores), 5).outcome == "won"
