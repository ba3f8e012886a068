"""The plot on the whole screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.best_plot import PLOT_KEYS, BestPlot


class PlotScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*PLOT_KEYS]

    def first_actions(self) -> list[str]:
        return ["Axis", "Scale"]

    def body(self) -> ComposeResult:
        yield BestPlot(classes="box fill")

    def paint(self) -> None:
        self.query_one(BestPlot).show(self.state, self.feed.elapsed(), self.focus_on.team)

    def action_next_axis(self) -> None:
        self.query_one(BestPlot).next_axis()
        self.paint()

    def action_other_scale(self) -> None:
        self.query_one(BestPlot).other_scale()
        self.paint()
