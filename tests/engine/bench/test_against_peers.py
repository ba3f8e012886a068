"""Small workloads through the real peers. Counts are checked, never times."""

import pytest

from teamrace.engine.bench.against_peers import (
    LIMIT,
    OWN,
    SERVER,
    STOCK,
    plan_trial,
    run_comparison,
)
from teamrace.engine.bench.workload import WORKLOADS
from teamrace.engine.machine import peers
from teamrace.engine.machine.hardware import inspect_machine
from teamrace.engine.models.local.layout import read_model
from teamrace.engine.units import MIB

SIZES = {"agents": 3, "loaded": 2, "prefix": 60, "tokens_in": 20, "tokens_out": 4, "pause": 0.01}


@pytest.fixture
def trial(hybrid, tmp_path):
    work = WORKLOADS["long"].model_copy(update=SIZES)
    return plan_trial(read_model(hybrid), work, inspect_machine(tmp_path), None)


def test_all_do_the_same_work_and_teamrace_computes_nothing_twice(trial, server_program):
    result = run_comparison(trial, [], 1, lambda name: None)
    timings = {name: timing for name, (timing,) in result.timings.items()}
    assert not result.missing
    assert {timing.output_tokens for timing in timings.values()} == {24}
    computed = {name: timing.prompt_tokens for name, timing in timings.items()}
    assert computed[OWN] == computed[LIMIT] == 60 + 6 * 20 < computed[SERVER] < computed[STOCK]
    assert result.as_json()["speedup"][SERVER] == timings[SERVER].seconds / timings[OWN].seconds


def test_at_night_the_server_s_cache_is_too_small_and_teamrace_uses_the_disk(
    hybrid, tmp_path, server_program
):
    sizes = SIZES | {"agents": 8, "loaded": 2, "history": 90, "cached_agents": 2, "team_size": 2}
    work = WORKLOADS["night"].model_copy(update=sizes)
    trial = plan_trial(read_model(hybrid), work, inspect_machine(tmp_path), None)
    result = run_comparison(trial, [], 1, lambda name: None)
    assert list(result.missing) == [STOCK], result.missing
    computed = {name: timing.prompt_tokens for name, (timing,) in result.timings.items()}
    assert computed[OWN] == computed[LIMIT] == 16 * 20 < computed[SERVER] / 3
    assert f"-cram {-(-trial.host_bytes // MIB)} " in result.timings[SERVER][0].flags


def test_a_missing_peer_is_reported_with_how_to_get_it(trial, monkeypatch):
    monkeypatch.setattr(peers, "find_peer", lambda name: None)
    report = run_comparison(trial, [], 1, lambda name: None).as_json()
    assert report["speedup"][SERVER] is None
    assert report["share_of_limit"] is None
    assert report["speedup"][STOCK] > 0
    assert "teamrace setup --peers" in report["missing"][SERVER]
