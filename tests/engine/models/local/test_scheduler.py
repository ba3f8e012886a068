"""The real llama.cpp, on SmolLM2 and on a random model of the 27B's architecture."""

import pytest

from support.logits import Turns, compared
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.units import GIB


def plan(**settings):
    return Plan(**{"context": 512, "slots": 2, "threads": 2} | settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "tier", "settings"),
    [
        ("tiny", "host", {}),
        ("tiny", "disk", {"flash_attention": False}),
        ("hybrid", "host", {"flash_attention": False}),
        ("hybrid", "disk", {"cache_type": "q8_0"}),
        ("hybrid", "disk", {"cache_type": "q4_0"}),
        ("hybrid", "neither", {}),
        ("hybrid", "host", {"pool": 1024}),
        ("hybrid", "disk", {"pool": 256, "context": 256, "slots": 4}),
    ],
)
def test_logits_after_fork_batch_and_swap_match_a_fresh_run(
    request, model, tier, settings, tmp_path
):
    cache_store = CacheStore(GIB * (tier == "host"), GIB * (tier == "disk"), tmp_path)
    scheduler, own, wrong = compared(request.getfixturevalue(model), plan(**settings), cache_store)
    assert scheduler.slots.swaps >= Turns.agents
    assert (cache_store.disk_bytes > 0) == (tier == "disk")
    assert (scheduler.tokens_computed == Turns().tokens_needed) == (tier != "neither")
    assert own < 1e-3
    assert wrong > 1


def test_a_shared_cache_differs_only_by_rounding_where_a_batch_mixes_agents(tiny, tmp_path):
    """Without recurrent layers, llama.cpp sums a mixed batch's attention in another order."""
    scheduler, own, wrong = compared(tiny, plan(pool=1024), CacheStore(GIB, 0, tmp_path))
    assert scheduler.tokens_computed == Turns().tokens_needed
    assert own < wrong / 4
