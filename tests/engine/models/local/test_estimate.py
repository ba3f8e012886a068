"""The cost model and the shape of a turn, against the published figures that they come from."""

import statistics

import pytest

from support.published_rates import comparisons
from teamrace.engine.models import turn_shape


def test_the_estimates_are_within_four_percent_of_llama_cpp_s_published_rates():
    rows = [row for row in comparisons() if row[0] != "serving"]
    assert len(rows) == 18
    assert [row[4] for row in rows] == pytest.approx([row[3] for row in rows], rel=0.04)


def test_replies_are_spread_with_the_published_mean_and_median():
    lengths = [turn_shape.MEAN_REPLY * share for share in turn_shape.reply_spread(101)]
    assert statistics.fmean(lengths) == pytest.approx(628)
    assert statistics.median(lengths) == pytest.approx(319, abs=1)
