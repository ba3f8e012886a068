"""Whether an agent is going in circles. Its nudge and its sign on the screen both ask this."""

import zlib

from pydantic import BaseModel

from teamrace.engine.record import events

REPEATS = 3
"""An agent is stuck when its last turn is the same as this many, results included."""
REMEMBERED = 6
"""Only this many of its latest turns are looked at."""


class Repeats(BaseModel):
    checksum: int = 0
    """Of the calls and results of the turn under way."""
    calls_left: int = 0
    recent: list[int] = []

    @property
    def is_stuck(self) -> bool:
        return bool(self.recent) and self.recent.count(self.recent[-1]) >= REPEATS

    def take(self, event: events.Turn | events.ToolResult) -> None:
        if isinstance(event, events.Turn):
            calls = [(call.name, call.arguments) for call in event.reply.calls]
            self.checksum = zlib.crc32(repr(calls or event.reply.text).encode())
            self.calls_left = len(calls)
        else:
            # A post gets a new number each time, which makes it no less of a repeat.
            if event.tool != "forum_post":
                self.checksum = zlib.crc32(repr(event.text).encode(), self.checksum)
            self.calls_left -= 1
        if not self.calls_left:
            self.recent = [*self.recent, self.checksum][-REMEMBERED:]
