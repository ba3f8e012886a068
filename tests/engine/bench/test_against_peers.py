"""Small workloads through the real peers. Counts are checked, never times."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from teamrace.engine.bench import limit, own_scheduler
from teamrace.engine.bench.against_peers import (
    LIMIT,
    OWN,
    SERVER,
    SERVER_SLOTS,
    STOCK,
    Result,
    plan_trial,
    run_comparison,
    withdraw_a_passed_limit,
)
from teamrace.engine.bench.limit import Costs, least_seconds, time_limit
from teamrace.engine.bench.workload import WORKLOADS, Timing
from teamrace.engine.machine import peers
from teamrace.engine.machine.hardware import inspect_machine
from teamrace.engine.models.local.layout import read_model
from teamrace.engine.models.local.native import Context
from teamrace.engine.units import MIB

SIZES = {"agents": 3, "loaded": 2, "prefix": 60, "tokens_in": 20, "tokens_out": 4, "pause": 0.01}


@pytest.fixture
def trial(hybrid, tmp_path):
    work = WORKLOADS["long"].model_copy(update=SIZES)
    return plan_trial(read_model(hybrid), work, inspect_machine(tmp_path), None)


def compare(trial, *leave_out):
    return run_comparison(trial, [], 1, lambda name: None, [LIMIT, *leave_out])


def test_all_do_the_same_work_and_teamrace_computes_nothing_twice(trial, server_program):
    result = compare(trial)
    timings = {name: timing for name, (timing,) in result.timings.items()}
    assert list(result.missing) == [LIMIT]
    assert {timing.output_tokens for timing in timings.values()} == {24}
    computed = {name: timing.prompt_tokens for name, timing in timings.items()}
    assert computed[OWN] == computed[SERVER_SLOTS] == 60 + 6 * 20
    assert computed[OWN] < computed[SERVER] < computed[STOCK]
    for server in (SERVER, SERVER_SLOTS):
        assert result.as_json()["speedup"][server] == timings[server].seconds / timings[OWN].seconds


def test_at_night_the_server_reads_all_again_unless_it_saves_its_slots(
    hybrid, tmp_path, server_program
):
    sizes = SIZES | {"agents": 8, "loaded": 2, "history": 90, "cached_agents": 2, "team_size": 2}
    work = WORKLOADS["night"].model_copy(update=sizes)
    trial = plan_trial(read_model(hybrid), work, inspect_machine(tmp_path), None)
    result = compare(trial)
    assert list(result.missing) == [LIMIT, STOCK], result.missing
    computed = {name: timing.prompt_tokens for name, (timing,) in result.timings.items()}
    assert computed[OWN] == computed[SERVER_SLOTS] == 16 * 20 < computed[SERVER] / 2
    assert f"-cram {-(-trial.host_bytes // MIB)} " in result.timings[SERVER][0].flags


def test_a_missing_peer_is_reported_with_how_to_get_it(trial, monkeypatch):
    monkeypatch.setattr(peers, "find_server", lambda: None)
    report = compare(trial, STOCK).as_json()
    assert report["headline"] is None
    assert set(report["speedup"].values()) == {None}
    assert "teamrace setup --peers" in report["missing"][SERVER_SLOTS]


@pytest.mark.parametrize(("shared_step", "best_slots"), [(10, 2), (40, 1)])
def test_the_limit_is_just_below_the_best_schedule(trial, monkeypatch, shared_step, best_slots):
    """The clock is made up: a step alone costs 10, and each token 1, and more the deeper it is."""
    clock = SimpleNamespace(now=0)
    decode = Context.decode

    def charged(context, chunks):
        clock.now += shared_step if len(chunks) > 1 else 10
        clock.now += sum(len(chunk.tokens) * (1 + chunk.position / 500) for chunk in chunks)
        return decode(context, chunks)

    monkeypatch.setattr(Context, "decode", charged)
    for module in (limit, own_scheduler):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    work = trial.workload.model_copy(update={"pause": 0, "agents": 4, "tokens_out": 14})
    trial = replace(trial, workload=work, plan=trial.plan.model_copy(update={"threads": 1}))
    best = replace(trial, plan=trial.plan.model_copy(update={"slots": best_slots}))
    assert 0.85 < time_limit(trial).seconds / own_scheduler.time_own(best).seconds <= 1


def test_a_slow_moment_does_not_raise_the_limit():
    work = WORKLOADS["default"]
    steady = Costs([(0, 1.0), (2100, 2.0), (2300, 2.0)])
    disturbed = Costs([(0, 1.0), (2100, 9.0), (2300, 2.0)])
    assert least_seconds(work, disturbed, disturbed) == least_seconds(work, steady, steady)


def result_of(seconds):
    timings = {
        name: [Timing(seconds=one, prompt_tokens=0, output_tokens=0) for one in each]
        for name, each in seconds.items()
    }
    return Result(None, timings, {})


@pytest.mark.parametrize(("fastest", "share"), [(9, 0.8), (7, None)])
def test_no_share_is_given_of_a_limit_that_anything_passed(fastest, share):
    result = result_of({OWN: [10, 10, 10], LIMIT: [12, 8, 12], SERVER: [20, fastest, 20]})
    withdraw_a_passed_limit(result)
    assert result.ratio(LIMIT) == share
    assert (LIMIT in result.missing) == (share is None)


@pytest.mark.parametrize(("with_slots", "stronger"), [(12, SERVER_SLOTS), (40, SERVER)])
def test_the_headline_is_against_the_faster_server(with_slots, stronger):
    assert (
        result_of({OWN: [10], SERVER: [30], SERVER_SLOTS: [with_slots]}).stronger_server == stronger
    )
