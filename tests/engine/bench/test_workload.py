"""The workloads hold the tokens that docs/performance.md says they do."""

import pytest

from teamrace.engine.bench.workload import WORKLOADS


@pytest.mark.parametrize(
    ("name", "prompt", "output"),
    [("default", 11_600, 6144), ("long", 3200, 12_000), ("night", 15_360, 30_720)],
)
def test_a_workload_counts_the_tokens_that_must_be_computed(name, prompt, output):
    assert (WORKLOADS[name].prompt_tokens, WORKLOADS[name].output_tokens) == (prompt, output)


def test_every_peer_gets_the_same_tokens_and_no_two_turns_do():
    work = WORKLOADS["night"]
    inputs = [tuple(work.input_tokens(agent, turn)) for agent in (0, 1) for turn in (0, 1)]
    assert len(set(inputs)) == 4
    assert inputs[0] == tuple(work.input_tokens(0, 0))
