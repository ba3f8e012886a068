"""Which transcript is in which of the context's slots, and how it gets there and back."""

import functools
import itertools
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

from teamrace.engine.models.local.cache_store import CacheStore
from teamrace.engine.models.local.native import Context
from teamrace.engine.models.local.snapshots import Rows, Snapshot
from teamrace.engine.models.local.token_sequence import Prefix, TokenSequence

GAP_STEPS = 8
"""How long a gap may stay. A move costs about as much, and a quick tool is back sooner."""


@dataclass(frozen=True)
class _Arrival:
    """A transcript's cache, ready for llama.cpp."""

    snapshot: Snapshot
    state: Snapshot | None = None
    """Set if the snapshot lacks the prefix, which the transcript is to share with another."""


class Slots:
    def __init__(self, context: Context, cache_store: CacheStore) -> None:
        self.swaps = 0
        self.overflowed = False
        """Whether the tiers have ever had no room for an agent's cache."""
        self._context = context
        self._cache_store = cache_store
        self._format = context.format
        self._shares_prefixes = bool(context.plan.pool) and self._format.has_rows
        self._held: list[TokenSequence | None] = [None] * context.plan.slots
        self._arrivals: dict[TokenSequence, tuple[Future[_Arrival | None], int]] = {}
        self._gap_steps = 0

    def fetch(self, transcript: TokenSequence) -> bool:
        """Start to get its cache ready, if it is stored. False if too much is being fetched."""
        if transcript.slot is not None or not transcript.computed or transcript in self._arrivals:
            return True
        size = self._cache_store.bytes_of(transcript)
        fetched = sum(size for _, size in self._arrivals.values())
        if self._arrivals and fetched + size > self._context.plan.fetch_cap:
            return False
        assemble = functools.partial(self._assemble, transcript.prefix)
        self._arrivals[transcript] = self._cache_store.fetch(transcript, assemble), size
        return True

    def is_ready(self, transcript: TokenSequence) -> bool:
        if transcript.slot is not None or not transcript.computed:
            return True
        return transcript in self._arrivals and self._arrivals[transcript][0].done()

    def cells(self, running: Iterable[TokenSequence], idle: Iterable[TokenSequence] = ()) -> int:
        """The tokens that a shared cache holds, once the running have computed all of theirs."""
        lengths = [(t.prefix, len(t.tokens)) for t in running]
        lengths += [(t.prefix, max(t.computed, len(t.prefix.tokens))) for t in idle]
        if not self._shares_prefixes:
            return sum(length for _, length in lengths)
        prefixes = {prefix for prefix, _ in lengths}
        own = sum(length - len(prefix.tokens) for prefix, length in lengths)
        return own + sum(len(prefix.tokens) for prefix in prefixes)

    def make_room(
        self, running: Collection[TokenSequence], wanted: Collection[TokenSequence]
    ) -> None:
        """Unload idle agents until the running fit in a shared cache. The `wanted` go last."""
        if not (pool := self._context.plan.pool):
            return
        idle = [held for held in self._held if held and held not in running]
        idle.sort(key=wanted.__contains__, reverse=True)
        drafts = self._context.plan.draft_tokens * len(running)
        while idle and self.cells(running, idle) + drafts > pool:
            self._unload(idle.pop())

    def load(
        self,
        transcript: TokenSequence,
        running: Collection[TokenSequence],
        wanted: Collection[TokenSequence],
    ) -> None:
        """An agent that is not running keeps its slot only until another needs it."""
        self.make_room(running, wanted)
        if transcript.slot is not None:
            return
        arrival = self._arrival_of(transcript)
        busy = _slots_of(running)
        first, last = (min(busy), max(busy)) if busy else (0, 0)

        def cost(slot: int) -> tuple[bool, bool, bool, int]:
            leaves_gap = not (self._context.plan.pool or first < slot < last)
            held = self._held[slot]
            return held in wanted, leaves_gap, bool(held), abs(slot - first)

        slot = min((slot for slot in range(len(self._held)) if slot not in busy), key=cost)
        if idle := self._held[slot]:
            self._unload(idle)
        if arrival:
            self._restore(slot, transcript.prefix, arrival)
        elif transcript.computed:
            self.overflowed = True
            transcript.computed = transcript.cached_tokens = 0
        self._held[slot], transcript.slot = transcript, slot

    def keep_prefix(self, transcript: TokenSequence) -> None:
        """Call it when the transcript has computed exactly its prefix."""
        assert transcript.slot is not None
        prefix = transcript.prefix
        prefix.snapshot, prefix.computed_by = self._context.save(transcript.slot), None
        prefix.rows, state = self._format.split(prefix.snapshot)
        if self._shares_prefixes:
            prefix.state = self._context.as_state_only(state).copy()  # It is kept for good.

    def fork(self, transcript: TokenSequence) -> None:
        """Give a transcript that has a slot, and nothing in it, its prefix's cache."""
        slot, prefix = transcript.slot, transcript.prefix
        assert slot is not None
        assert prefix.snapshot is not None
        if (source := self._holder_of(prefix)) is None:
            self._context.restore(slot, prefix.snapshot)
        else:
            self._context.share(source, slot, len(prefix.tokens), prefix.state)
        transcript.computed = transcript.cached_tokens = len(prefix.tokens)

    def copy(self, source: TokenSequence, copy: TokenSequence) -> None:
        """Give a new transcript the cache of one that has computed more than their prefix."""
        prefix = source.prefix
        assemble = functools.partial(self._assemble, prefix)
        if (slot := source.slot) is None:
            arriving: Future[_Arrival | None] = self._cache_store.fetch(source, assemble)
        else:
            rows, state = self._format.split(self._context.save(slot, prefix.rows.count))
            arrival = assemble(rows.count, iter([rows]), state)
            self._vacate(source)  # Saving took the prefix out of the slot, so it is filled anew.
            self._restore(slot, prefix, arrival)
            self._held[slot] = source
            source.slot = slot
            arriving = Future()
            arriving.set_result(arrival)
        self._arrivals[copy] = arriving, 0
        copy.computed = source.computed

    def restart(self, transcript: TokenSequence) -> None:
        """Empty the transcript's slot, so that its tokens are computed again."""
        assert transcript.slot is not None
        self._cache_store.discard(transcript)
        self._cache_store.settle()
        self._context.clear(transcript.slot)
        transcript.computed = 0

    def release(self, transcript: TokenSequence) -> None:
        self._arrivals.pop(transcript, None)
        self._cache_store.discard(transcript)
        self._vacate(transcript)

    def close_gaps(self, running: Collection[TokenSequence], *, is_awaited: bool = False) -> None:
        """Call it once a step. With a cache for each slot, llama.cpp computes sequences together
        only if their slots come in a row, and each gap costs one more pass over the weights."""
        if self._context.plan.pool:
            return
        busy = _slots_of(running)
        has_gap = max(busy) - min(busy) >= len(busy)
        self._gap_steps = self._gap_steps + 1 if has_gap else 0
        if self._gap_steps <= GAP_STEPS * (4 if is_awaited else 1):
            return
        rows = (range(n, n + len(busy)) for n in range(len(self._held) - len(busy) + 1))
        row = set(max(rows, key=lambda row: len(busy.intersection(row))))
        for source, gap in zip(sorted(busy - row), sorted(row - busy), strict=True):
            self._exchange(source, gap)

    def _assemble(
        self, prefix: Prefix, count: int, rows: Iterator[Rows], state: Snapshot
    ) -> _Arrival:
        """This runs in the cache store's thread."""
        if self._shares_prefixes and prefix.tokens:
            own = self._format.join(count, rows, self._context.empty_state)
            return _Arrival(own, self._context.as_state_only(state))
        parts = itertools.chain([prefix.rows], rows)
        return _Arrival(self._format.join(prefix.rows.count + count, parts, state))

    def _arrival_of(self, transcript: TokenSequence) -> _Arrival | None:
        """Wait for it, if need be."""
        if not transcript.computed:
            return None
        if fetched := self._arrivals.pop(transcript, None):
            return fetched[0].result()
        assemble = functools.partial(self._assemble, transcript.prefix)
        return self._cache_store.fetch(transcript, assemble).result()

    def _restore(self, slot: int, prefix: Prefix, arrival: _Arrival) -> None:
        if arrival.state is None:
            self._context.restore(slot, arrival.snapshot)
        elif (source := self._holder_of(prefix)) is not None:
            self._context.restore(slot, arrival.snapshot)
            self._context.share(source, slot, len(prefix.tokens), arrival.state)
        else:
            own, empty_state = self._format.split(arrival.snapshot)
            count = prefix.rows.count + own.count
            self._context.restore(slot, self._format.join(count, [prefix.rows, own], empty_state))
            self._context.share(slot, slot, 0, arrival.state)

    def _holder_of(self, prefix: Prefix) -> int | None:
        """A slot whose first rows are this prefix, if they can be shared."""
        holders = (t for t in self._held if t and t.prefix is prefix and t.computed)
        return next((t.slot for t in holders), None) if self._shares_prefixes else None

    def _unload(self, transcript: TokenSequence) -> None:
        assert transcript.slot is not None
        prefix = transcript.prefix
        if transcript.computed > len(prefix.tokens):
            stored = self._cache_store.stored_up_to(transcript) if self._format.has_rows else 0
            start = stored or prefix.rows.count
            if start < transcript.computed:  # Otherwise it has computed nothing since it came.
                snapshot = self._context.send_off(transcript.slot, start)
                self._cache_store.put(transcript, snapshot, self._format, start, adds=stored > 0)
            self.swaps += 1
        else:
            transcript.computed = 0
            if prefix.computed_by is transcript:
                prefix.computed_by = None
        self._vacate(transcript)

    def _exchange(self, first: int, second: int) -> None:
        """Neither is stored, since the tiers may have no room."""
        saved = [
            (held, to, self._context.send_off(slot))
            for slot, to in ((first, second), (second, first))
            if (held := self._held[slot])
        ]
        for held, _, _ in saved:
            self._vacate(held)
        for held, to, snapshot in saved:
            self._held[to], held.slot = held, to
            self._context.restore(to, snapshot)

    def _vacate(self, transcript: TokenSequence) -> None:
        if transcript.slot is not None:
            self._context.clear(transcript.slot)
            self._held[transcript.slot] = None
            transcript.slot = None


def _slots_of(transcripts: Collection[TokenSequence]) -> set[int]:
    return {held.slot for held in transcripts if held.slot is not None}
