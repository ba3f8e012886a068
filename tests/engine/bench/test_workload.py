"""The workloads hold the tokens that docs/performance.md says they do."""

import statistics

import pytest

from teamrace.engine.bench.workload import WORKLOADS


@pytest.mark.parametrize(
    ("name", "prompt", "output"),
    [("default", 11_600, 6144), ("long", 3200, 12_000), ("night", 15_840, 18_840)],
)
def test_a_workload_counts_the_tokens_that_must_be_computed(name, prompt, output):
    assert (WORKLOADS[name].prompt_tokens, WORKLOADS[name].output_tokens) == (prompt, output)


def test_night_s_replies_have_a_quarter_of_the_real_mean_and_median():
    work = WORKLOADS["night"]
    lengths = [work.reply_length(agent, turn) for agent in range(work.agents) for turn in (0, 1)]
    assert 4 * statistics.fmean(lengths) == 628
    assert 4 * statistics.median(lengths) == pytest.approx(319, rel=0.05)


def test_every_peer_gets_the_same_tokens_and_no_two_turns_do():
    work = WORKLOADS["night"]
    inputs = [tuple(work.input_tokens(agent, turn)) for agent in (0, 1) for turn in (0, 1)]
    assert len(set(inputs)) == 4
    assert inputs[0] == tuple(work.input_tokens(0, 0))
