import contextlib
import random

from support.instant import AtOnce
from support.logits import Turns
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.scheduler import Scheduler
from teamrace.engine.models.local.transit import Transit
from teamrace.engine.units import GIB, MIB


def test_a_part_is_lent_again_only_once_its_last_view_is_gone():
    transit = Transit(MIB)
    view = transit.take(10_000)[:5]
    address = view.ctypes.data
    assert transit.take(10_000).ctypes.data != address
    del view
    assert transit.take(10_000).ctypes.data == address


def test_parts_never_overlap_and_a_full_block_still_gives_memory():
    transit, chance, parts = Transit(200_000), random.Random(0), {}
    for number in range(250):
        parts[number] = transit.take(chance.choice([0, 4096, 8192, chance.randrange(60_000)]))
        parts[number][:] = number
        while len(parts) > chance.randrange(1, 20):
            gone = chance.choice(list(parts))
            assert (parts.pop(gone) == gone).all()
    assert 0 < transit.overflows < 125


def test_every_swap_copies_through_the_same_block(hybrid, tmp_path, monkeypatch):
    plan = Plan(context=256, slots=2, threads=1, fetch_cap=16 * MIB)
    with contextlib.closing(Context(hybrid, plan)) as context:
        cache_store = CacheStore(GIB, 0, tmp_path, AtOnce())
        scheduler = Scheduler(context, cache_store)
        owners, put, restore = [], cache_store.put, context.restore

        def noting(function):
            def call(first, snapshot, *more, **options):
                owners.append(getattr(snapshot.base, "obj", None))
                function(first, snapshot, *more, **options)

            return call

        monkeypatch.setattr(cache_store, "put", noting(put))
        monkeypatch.setattr(context, "restore", noting(restore))
        Turns(prefix=20, agents=4, turns=3, written=2).take(scheduler)
    forks = 3
    lent = [owner for owner in owners if owner is not None]
    assert len(lent) == len(owners) - forks > scheduler.slots.swaps > 4
    assert len(set(map(id, lent))) == 1
