"""Play a run's log back, on the race's own clock."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from teamrace.engine.record.events import AnyEvent
from teamrace.engine.record.log import EventLog, Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.threads import in_thread
from teamrace.engine.units import parse_duration
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.pacing import Pacing
from teamrace.verifiers.common.errors import UserError

SPEEDS = (0.25, 0.5, 1, 2, 5, 10, 30, 100, 300, 1000)
WATCHABLE_SECONDS = 300
"""A long run starts at the least speed that plays it in this time."""

_TICK_SECONDS = 0.05
_CHECKPOINTS = 20
_SHORTEST, _LONGEST = 1, 86_400


def length_in_seconds(text: str) -> float:
    """The length of a replay, as a user writes it."""
    with contextlib.suppress(ValueError):
        if _SHORTEST <= (seconds := parse_duration(text)) <= _LONGEST:
            return seconds
    raise UserError(f'A replay cannot last "{text}".', "Give 1s to 24h, as in 90s or 5m.")


class ReplayFeed(Feed):
    folder: RunFolder

    def __init__(
        self, folder: RunFolder, speed: float | None = None, length: float | None = None
    ) -> None:
        """With `length`, it lasts that many seconds, and `speed` is a factor on that pace."""
        super().__init__(folder)
        self.whole = folder.state()
        """As the run stood when the replay began."""
        enough = (s for s in SPEEDS if s >= 1 and self.whole.raced / s <= WATCHABLE_SECONDS)
        self.speed = speed or (1 if length else next(enough, SPEEDS[-1]))
        self.pacing = Pacing.of_run(folder, self.whole, length) if length else None
        self.provenance = ""
        """What an audience should know of how the recording was made."""
        self._shown = 0.0
        self.playing = True
        self.position = 0.0
        self._wanted: Callable[[RunState], bool] | None = None
        self._upcoming: Iterator[AnyEvent] = iter(())
        self._next: AnyEvent | None = None
        self._checkpoints: list[tuple[float, str]] = []

    @property
    def at_end(self) -> bool:
        return self.state is not None and self.state.seq >= self.whole.seq

    @property
    def seconds_left(self) -> float | None:
        """On the wall's clock, if the replay has a length."""
        if not self.pacing:
            return None
        return max(0, self.pacing.length - self._show_time(self.pacing)) / self.speed

    def seek(self, seconds: float) -> None:
        self.position, self._wanted = min(max(0, seconds), self.whole.raced), None

    def change_speed(self, steps: int) -> None:
        nearest = min(range(len(SPEEDS)), key=lambda n: abs(SPEEDS[n] - self.speed))
        self.speed = SPEEDS[min(max(0, nearest + steps), len(SPEEDS) - 1)]

    def jump_to_next_best(self) -> None:
        known = self.state.seq if self.state else 0
        self._wanted = lambda state: state.best is not None and state.best.seq > known

    async def follow(self) -> None:
        """It never returns, since a replay at its end can be wound back."""
        with self.folder.open_log() as log:
            self._rewind(log)  # An earlier screen may have followed it, through another connection.
            while True:
                if self.state is None or self.state.raced > self.position:
                    self._rewind(log)
                await self._play()
                before = time.monotonic()
                await asyncio.sleep(_TICK_SECONDS)
                if self.playing and not self._wanted:
                    self.advance(time.monotonic() - before)

    def advance(self, seconds: float) -> None:
        """Move on by that much of the wall's time."""
        if not self.pacing:
            self.seek(self.position + self.speed * seconds)
            return
        self._shown = self._show_time(self.pacing) + self.speed * seconds
        self.seek(self.pacing.race_time(self._shown))

    def _show_time(self, pacing: Pacing) -> float:
        """During a pause, the position alone cannot tell. After a seek, it alone can."""
        if pacing.race_time(self._shown) == self.position:
            return self._shown
        return pacing.show_time(self.position)

    async def find(self, query: Query) -> list[AnyEvent]:
        """Nothing that is still to come."""
        until = min(filter(None, [query.until, self.state.seq if self.state else 1]))
        shown = query.model_copy(update={"until": until})
        return await in_thread(lambda: self.folder.find_events(shown))

    async def answer(self, file: str, sha256: str) -> bytes:
        return self.folder.answer(file, sha256)

    def elapsed(self) -> float:
        return self.position

    def _rewind(self, log: EventLog) -> None:
        earlier = [text for raced, text in self._checkpoints if raced <= self.position]
        self.state = RunState.model_validate_json(earlier[-1]) if earlier else None
        self._upcoming = log.events(after=self.state.seq if self.state else 0)
        self._next = next(self._upcoming, None)

    async def _play(self) -> None:
        while (event := self._next) and not self.at_end:
            if self.state and not self._wanted and self._time_of(event) > self.position:
                return
            self._take(event)
            self._next, state = next(self._upcoming, None), self.state
            assert state
            if state.seq * _CHECKPOINTS > (len(self._checkpoints) + 1) * max(5000, self.whole.seq):
                self._checkpoints.append((state.raced, state.model_dump_json()))
            if self._wanted:
                self.position = state.raced
                if self._wanted(state):
                    break
            if event.seq % 200 == 0:
                await asyncio.sleep(0)
        self._wanted = None

    def _time_of(self, event: AnyEvent) -> float:
        assert self.state
        return self.state.elapsed(event.time) if event.elapsed is None else event.elapsed
