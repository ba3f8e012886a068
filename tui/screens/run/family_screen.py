"""A run's best, plotted with those of the runs that it came from or led to."""

import string
import time
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from teamrace.engine.record.families import Relative, families
from teamrace.engine.record.listing import Entry, list_runs
from teamrace.engine.record.state import RunState, Step
from teamrace.engine.threads import in_thread
from teamrace.engine.units import format_duration
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.chart import TIME_STEPS, Chart, Point, Series, round_ticks
from teamrace.tui.drawing.gap_scale import stairs
from teamrace.tui.screens.run.run_screen import RunScreen

MOST_RUNS = 6
REFRESH_SECONDS = 3

_ALONE = "No run here is related to this one. W starts one from any of its answers."


class FamilyScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("x", "align", "Axis", tooltip="Start each line where it branched off, or at zero"),
    ]

    _entries: list[Entry] = []
    _from_zero = False

    def first_actions(self) -> list[str]:
        return ["Axis"]

    def body(self) -> ComposeResult:
        yield Static(id="lines", classes="box fill")
        yield Static(id="legend")

    def version(self) -> object:
        size = self.query_one("#lines").size
        return int(time.monotonic() / REFRESH_SECONDS), size, self._from_zero

    def action_align(self) -> None:
        self._from_zero = not self._from_zero
        self.repaint()

    async def load(self) -> None:
        self._entries = await in_thread(lambda: list_runs(self._entries))
        series = []
        legend = []
        for number, relative in enumerate(self._nearest()):
            state = relative.entry.state
            assert state
            letter = string.ascii_uppercase[number]
            style = self.palette.team(number + 1)
            offset = 0 if self._from_zero else relative.offset
            series.append(Series(letter, style, _line(state, offset)))
            legend.append(Text.assemble((f" {letter} ", f"bold {style}"), self._about(relative)))
        if len(legend) < 2:
            legend.append(Text(f" {_ALONE}"))
        self.query_one("#legend", Static).update(Text("\n").join(legend))
        ticks = round_ticks(max((x for s in series for x, _ in s.points), default=0), TIME_STEPS)
        chart = Chart(series, ticks, format_duration, self.palette.colours.secondary)
        lines = self.query_one("#lines", Static)
        lines.border_title = "The bests of related runs"
        start = "at zero" if self._from_zero else "where it branched off"
        lines.border_subtitle = f"each starts {start}"
        lines.update(Text("\n").join(chart.render(*lines.size)), layout=False)

    def _is_in_view(self, relative: Relative) -> bool:
        return relative.entry.state is not None and relative.entry.state.began == self.state.began

    def _nearest(self) -> list[Relative]:
        """This run, with those that stand next to it in the list of runs."""
        for family in families(self._entries):
            for place, relative in enumerate(family):
                if self._is_in_view(relative):
                    first = max(0, min(place - MOST_RUNS // 2, len(family) - MOST_RUNS))
                    return family[first : first + MOST_RUNS]
        return []

    def _about(self, relative: Relative) -> Text:
        state = relative.entry.state
        assert state
        name = "this run" if self._is_in_view(relative) else relative.entry.folder.path.name
        text = f"{name}: {wording.score(state.best_score)}"
        if state.parent:
            text += f", from {state.parent.source}"
        return prose.plain(text)


def _line(state: RunState, offset: float) -> list[Point]:
    steps = list(state.history)
    if start := state.board.head_start:
        steps.insert(0, Step(seq=0, score=start.score, time=0, tokens=0, dollars=0))
    return [(offset + x, y) for x, y in stairs(steps, "time", state.raced)]
