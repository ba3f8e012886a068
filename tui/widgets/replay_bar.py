"""Where a replay is in its run. A click on it seeks."""

from textual import events
from textual.content import Content
from textual.widget import Widget

from teamrace.engine.units import format_duration
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording

_HEAD, _TAIL = 24, 9


class ReplayBar(Widget):
    def __init__(self, feed: ReplayFeed) -> None:
        super().__init__(classes="title-bar")
        self._feed = feed

    def render(self) -> Content:
        feed, cells = self._feed, self._cells
        total = feed.whole.raced or 1
        played = round(cells * min(1, feed.position / total))
        bests = {min(cells - 1, int(cells * step.time / total)) for step in feed.whole.history}
        marks = ["★" if n in bests else "━" if n < played else "─" for n in range(cells)]
        sign = "■" if feed.at_end else "▶" if feed.playing else "‖"
        pace = f"replay {feed.speed:g}×"
        if (left := feed.seconds_left) and not feed.at_end:
            pace = f"{format_duration(max(1, round(left)))} left"
        return Content.assemble(
            (f"{sign} {pace}".ljust(_HEAD - 9), "bold"),
            f"{wording.clock(feed.position):>8} ",
            ("".join(marks[:played]), "$primary"),
            ("".join(marks[played:]), "$secondary"),
            f" {wording.clock(feed.whole.raced)}",
        )

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.x >= _HEAD:
            self._feed.seek((at.x - _HEAD + 1) / self._cells * self._feed.whole.raced)
        else:
            self._feed.playing = not self._feed.playing

    @property
    def _cells(self) -> int:
        return max(1, self.size.width - _HEAD - _TAIL)
