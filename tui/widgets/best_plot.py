"""The running best against time, over the leading teams' own."""

from collections.abc import Sequence

from textual.content import Content
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from teamrace.engine.record.state import RunState
from teamrace.engine.units import format_duration
from teamrace.tui import wording
from teamrace.tui.themes import team_colour

_TEAMS_DRAWN = 6
_TIME_STEPS = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)


class _Durations(NumericAxisFormatter):
    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [format_duration(tick) for tick in ticks]


class _Scores(NumericAxisFormatter):
    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [f"{tick:.4g}" for tick in ticks]


class BestPlot(PlotWidget, can_focus=False):
    DEFAULT_CLASSES = "box"

    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self._drawn: object = None

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 9
        self.set_x_formatter(_Durations())
        self.set_y_formatter(_Scores())
        self.border_title = "Running best"

    def show(self, state: RunState, elapsed: float) -> None:
        bests = [team.best for team in state.teams]
        # Drawing is the costly part of the screen, so time alone moves it only now and then.
        key = (bests, int(elapsed / max(1, _time_step(elapsed) / 10)), state.ended, self.app.theme)
        if key != self._drawn:
            self._drawn = key
            self._draw(state, elapsed)

    def _draw(self, state: RunState, elapsed: float) -> None:
        self.border_title = Content.assemble(
            "Running best ",
            (wording.score(state.best_score), "bold $accent"),
            (wording.landmark(state, " · {} {}"), "$secondary"),
        )
        self.clear()
        lines = [
            ([(step.time, step.score) for step in team.history], team_colour(self.app, team.number))
            for team in reversed(state.ranking()[:_TEAMS_DRAWN])
        ]
        lines.append(
            (
                [(step.time, step.score) for step in state.history],
                self.app.current_theme.accent or "",
            )
        )
        scores = [score for history, _ in lines for _, score in history]
        low, high = min(scores, default=0), max(scores, default=1)
        margin = (high - low) * 0.05 or abs(high) * 0.1 or 1
        step = _time_step(elapsed)
        end = (elapsed // step + 1) * step
        self.set_xlimits(0, end)
        self.set_ylimits(low - margin, high + margin)
        self.set_xticks([tick * step for tick in range(int(end // step) + 1)])
        self.set_yticks(sorted({low, high}) if scores else [])
        for history, colour in lines:
            if history:
                times, values = _stairs(history, elapsed)
                self.plot(times, values, line_style=colour, hires_mode=HiResMode.BRAILLE)


def _time_step(elapsed: float) -> int:
    return next((step for step in _TIME_STEPS if elapsed < 4 * step), int(elapsed // 4) + 1)


def _stairs(history: list[tuple[float, float]], end: float) -> tuple[list[float], list[float]]:
    times = [time for time, _ in history for _ in range(2)]
    return [*times[1:], max(end, times[-1])], [score for _, score in history for _ in range(2)]
