from types import SimpleNamespace

import pytest

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.forecast import TEAMS_PAY_OFF, forecast, revised_forecast
from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.models.speed import Speed
from teamrace.engine.record.state import Spent
from teamrace.tui.wording import prospects, revised_prospects

# 40 tokens/s alone, and 100 in all with four loaded.
SPEED = Speed(places=4, step=0.025, per_agent=0.005, per_cached_token=0, per_prompt_token=0)


def model(**speed):
    changed = SPEED.model_copy(update=speed)
    return ModelInfo(name="m", device="GPU", context=32_768, constrained=False, speed=changed)


def config(**settings):
    return RunConfig(**{"task": "labs", "teams": 10, "team_size": 10} | settings)


@pytest.mark.parametrize(
    ("settings", "seconds", "tokens"),
    [
        ({"time": "10h"}, 36_000, 36_000),
        ({"agent_tokens": 5000}, 5000, 5000),
        ({"agent_tokens": 5000, "time": "10m"}, 600, 600),
        ({"agent_turns": 3}, 3 * 628, 3 * 628),
        ({"teams": 1, "team_size": 1}, 3600, 144_000),
        ({"dollars": 1, "prices": {"input": 0, "cached": 0, "output": 2}}, 5000, 5000),
    ],
)
def test_the_first_budget_decides_the_time_and_the_tokens(settings, seconds, tokens):
    ahead = forecast(config(**settings), model())
    assert (ahead.seconds, ahead.tokens) == pytest.approx((seconds, tokens))


def test_deep_caches_and_prompts_slow_it_down():
    ahead = forecast(
        config(time="100h"), model(per_cached_token=0.01 / 16_384, per_prompt_token=0.02)
    )
    assert ahead.tokens == pytest.approx(3600 / (0.01 + 0.01 + 0.84 * 0.02))


@pytest.mark.parametrize(
    ("time", "shape"), [("1h", (4, 1)), ("10h", (3, 3)), ("30h", (5, 5)), ("101h", (9, 10))]
)
def test_too_few_tokens_bring_a_shape_that_fits_the_time(time, shape):
    better = forecast(config(time=time), model()).proposal
    assert (better.teams, better.team_size) == shape
    assert (better.tokens > TEAMS_PAY_OFF - 1) == (better.team_size > 1)
    assert forecast(config(time=time, teams=shape[0], team_size=shape[1]), model()).proposal is None


def test_swaps_count_only_if_agents_must_take_turns():
    slow = model(per_swap=5)
    assert forecast(config(agent_tokens=5000), slow).seconds == pytest.approx(
        5000 + 500_000 / 628 * 5
    )
    assert forecast(config(agent_tokens=5000, teams=1, team_size=4), slow).seconds == 200


def test_a_shared_cache_holds_fewer_agents_as_they_grow():
    rates = [
        forecast(config(agent_tokens=tokens), model(pool=32_768)).rate(100)
        for tokens in (1000, 100_000)
    ]
    assert rates == pytest.approx([100, 2 / 0.03])


def test_a_model_that_thinks_hard_is_expected_to_write_long_replies():
    ahead = forecast(config(agent_turns=3), model().model_copy(update={"turn_tokens": 6000}))
    assert (ahead.tokens, ahead.turn_tokens) == (18_000, 6000)


def under_way(turns, **settings):
    """Its replies are 2,500 tokens long, and it has run at half the measured speed."""
    spent = Spent(turns=turns, output_tokens=2500 * turns)
    facts = {"model": model(), "other_models": {}, "ended": False}
    return SimpleNamespace(config=config(**settings), spent=spent, raced=50 * turns, **facts)


def test_a_run_corrects_the_forecast_with_its_own_replies_and_speed():
    assert revised_forecast(under_way(99, agent_turns=4)) is None
    ahead = revised_forecast(under_way(100, agent_turns=4))
    assert (ahead.tokens, ahead.seconds) == pytest.approx((10_000, 20_000))
    assert revised_prospects(under_way(100, agent_turns=4)) == "about 4h10m left"
    assert "18,000 tokens an agent" in revised_prospects(under_way(100, time="10h"))


def test_the_forecast_in_words():
    expected, warning = prospects(config(time="10h"), model())
    assert expected == "About 10h and 36,000 output tokens an agent, at 100 tokens/s in all."
    assert "111h" in warning
    assert "3 teams × 3, with 400,000 each" in warning
