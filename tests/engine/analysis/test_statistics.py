import csv
import itertools
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.scores import SHAPES, coverage
from teamrace.engine.analysis.statistics import (
    expected_best,
    normal_best,
    why_not_normal,
)

PAPER = Path(__file__).parents[4] / "shared" / "paper_results.csv"


def test_the_worked_example():
    assert [expected_best([9, 2, 5, 4, 7], k) for k in (1, 2, 5)] == pytest.approx([5.4, 7.1, 9])


def test_the_paper_s_two_tables():
    assert [round(normal_best(k), 3) for k in (1, 2, 10, 20, 100, 200)] == [
        0,
        0.564,
        1.539,
        1.867,
        2.508,
        2.746,
    ]
    break_even = [normal_best(b) - normal_best(b // 10) for b in (20, 50, 100, 200, 1000)]
    assert [round(lead, 2) for lead in break_even] == [
        1.3,
        1.09,
        0.97,
        0.88,
        0.73,
    ]


@pytest.mark.skipif(not PAPER.exists(), reason="The paper's results are not part of teamrace.")
def test_the_paper_s_headline_figures():
    rows = [
        {k: float(v) for k, v in row.items() if k != "task"}
        for row in csv.DictReader(PAPER.read_text().splitlines())
    ]
    gains = np.array([row["best_of_10_teams"] / row["best_of_100_solo"] - 1 for row in rows])
    predicted = [
        row["team10_mean"] + row["team10_sd"] * normal_best(10)
        > row["solo_mean"] + row["solo_sd"] * normal_best(100)
        for row in rows
    ]
    assert ((gains > 0).sum(), round(100 * gains.mean()), (predicted == (gains > 0)).sum()) == (
        10,
        27,
        9,
    )


@given(st.lists(st.integers(-5, 5) | st.floats(-1e6, 1e6), min_size=1, max_size=9), st.data())
def test_the_estimator_agrees_with_brute_force(scores, data):
    teams = data.draw(st.integers(1, len(scores)))
    bests = [max(subset) for subset in itertools.combinations(scores, teams)]
    assert expected_best(scores, teams) == pytest.approx(math.fsum(bests) / len(bests), abs=1e-8)


@pytest.mark.parametrize("teams", [1, 100, 5000, 10_000])
def test_it_stays_exact_for_a_pool_of_ten_thousand(teams):
    """The greatest of K drawn from 1 to n has the mean K (n + 1) / (K + 1)."""
    exact = float(Fraction(teams * 10_001, teams + 1))
    assert expected_best(np.arange(1, 10_001), teams) == pytest.approx(exact, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["normal", "skewed", "failures"])
@pytest.mark.parametrize(("pool", "teams"), [(10, 10), (60, 5)])
def test_intervals_cover_at_about_their_stated_rate(shape, pool, teams):
    assert 0.91 <= coverage(shape, pool, teams, trials=400, draws=400) <= 0.995


def test_only_scores_that_are_far_from_normal_get_a_warning():
    warnings = {
        name: why_not_normal(draw(np.random.default_rng(0), 200)) for name, draw in SHAPES.items()
    }
    assert warnings.pop("normal") is None
    assert all(warnings.values())
