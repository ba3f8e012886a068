"""The race's clock, which stands still during pauses and sleep."""

import time

LONGEST_GAP = 1
"""The clock is read several times a second. A longer gap means sleep, or a stopped process."""


class Clock:
    def __init__(self, elapsed: float) -> None:
        self.running = False
        self._is_over = self._is_frozen = False
        self._elapsed = elapsed
        self._read = time.monotonic()

    def stop(self) -> None:
        self.read()
        self._is_over = True

    def go_on(self) -> None:
        self.read()
        self._is_over = False

    def freeze(self, is_frozen: bool) -> None:
        """It stands still while a timing keeps other work from running."""
        self.read()
        self._is_frozen = is_frozen

    def read(self) -> float:
        now = time.monotonic()
        if self.running and not (self._is_over or self._is_frozen):
            self._elapsed += min(now - self._read, LONGEST_GAP)
        self._read = now
        return self._elapsed
