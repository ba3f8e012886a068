import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support.instant import AtOnce, TokenSnapshots, as_bytes
from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.snapshots import WholeSnapshots

FORM = TokenSnapshots()


def put(cache_store, key, tokens, state=0):
    start = cache_store.stored_up_to(key)
    cache_store.put(key, as_bytes([*tokens, state]), FORM, start, adds=start > 0)


def fetched(cache_store, key):
    snapshot = cache_store.fetch(key, FORM.join).result()
    return None if snapshot is None else snapshot.view(np.int32).tolist()


def test_the_newest_rows_go_to_disk_and_past_both_caps_an_agent_is_lost(tmp_path):
    cache_store = CacheStore(host_cap=220, disk_cap=150, folder=tmp_path, worker=AtOnce())
    for key in range(4):
        put(cache_store, key, [key] * 25, state=9)
    assert (cache_store.host_bytes, cache_store.disk_bytes) == (212, 100)
    assert [fetched(cache_store, key) for key in range(4)] == [
        *([key] * 25 + [9] for key in range(3)),
        None,
    ]
    for key in range(4):
        cache_store.discard(key)
    assert (cache_store.host_bytes, cache_store.disk_bytes, list(tmp_path.iterdir())) == (0, 0, [])


def test_a_row_is_written_once_and_a_state_stays_in_memory_while_it_can(tmp_path):
    cache_store = CacheStore(host_cap=4, disk_cap=999, folder=tmp_path, worker=AtOnce())
    for turn in range(10):
        put(cache_store, "key", [turn] * 5, state=turn)
        assert fetched(cache_store, "key") == [n for n in range(turn + 1) for _ in range(5)] + [
            turn
        ]
    assert cache_store.bytes_written == cache_store.disk_bytes == 200


def test_a_snapshot_that_is_all_state_reuses_its_room_on_disk(tmp_path):
    cache_store, form = CacheStore(0, 999, tmp_path, AtOnce()), WholeSnapshots()
    for size in (10, 30, 20):
        cache_store.put("key", np.full(size, size, np.uint8), form, 0, adds=size > 10)
        assert cache_store.fetch("key", form.join).result().tolist() == [size] * size
    assert cache_store.disk_bytes == 30


@given(st.integers(0, 300), st.integers(0, 600), st.lists(st.tuples(*[st.integers(0, 5)] * 2)))
def test_what_comes_back_is_whole_or_nothing_and_the_caps_hold(tmp_path, host, disk, turns):
    cache_store, expected = CacheStore(host, disk, tmp_path, AtOnce()), {}
    most_needed = 0
    for number, (key, count) in enumerate(turns):
        kept = expected[key][:-1] if cache_store.stored_up_to(key) else []
        put(cache_store, key, [number] * (count + 1), state=-number)
        expected[key] = [*kept, *[number] * (count + 1), -number]
        most_needed = max(most_needed, sum(4 * len(tokens) for tokens in expected.values()))
        assert cache_store.host_bytes <= host
        assert cache_store.disk_bytes <= disk
    assert all(fetched(cache_store, key) in (tokens, None) for key, tokens in expected.items())
    if most_needed <= host:
        assert cache_store.bytes_written == 0


def test_a_disk_that_fails_loses_only_cache(tmp_path):
    cache_store = CacheStore(host_cap=0, disk_cap=999, folder=tmp_path / "gone")
    put(cache_store, "key", [1] * 25)
    assert fetched(cache_store, "key") is None


def test_the_caller_goes_on_while_the_disk_is_busy(tmp_path):
    go = threading.Event()

    class SlowFile:
        def write(self, offset, data):
            assert go.wait(60)

    cache_store = CacheStore(0, 999, tmp_path, new_file=lambda folder: SlowFile())
    put(cache_store, "key", [1, 2])
    arrival = cache_store.fetch("absent", FORM.join)
    assert cache_store.bytes_written == 0
    assert not arrival.done()
    go.set()
    assert arrival.result() is None
    assert cache_store.bytes_written == 12
