"""Each team's best against time, tokens or dollars."""

from collections.abc import Callable

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from teamrace.engine.record.state import Axis, RunState, Step, TeamState
from teamrace.engine.units import format_duration
from teamrace.tasks.definition.manifest import beats
from teamrace.tui import wording
from teamrace.tui.drawing.chart import TIME_STEPS, Chart, Note, Series, round_ticks
from teamrace.tui.drawing.gap_scale import GapScale, gap_scale, stairs
from teamrace.tui.palette import palette_of
from teamrace.tui.post_words import who_read

AXES: tuple[Axis, ...] = ("time", "tokens", "dollars")
PLOT_KEYS: list[BindingType] = [
    Binding("x", "next_axis", "Axis", False, tooltip="Plot against time, tokens or dollars"),
    Binding(
        "y", "other_scale", "Scale", False, tooltip="Plot the scores, or their gaps to the best"
    ),
]

_MOST_TEAMS = 12
_TICK_LABELS: dict[Axis, Callable[[float], str]] = {
    "time": format_duration,
    "tokens": wording.briefly,
    "dollars": wording.dollar_tick,
}
_CAPTIONS = {
    "time": "by time",
    "tokens": "by each team's output tokens",
    "dollars": "by each team's dollars",
}


class BestPlot(Widget):
    DEFAULT_CLASSES = "box"

    axis: Axis = "time"
    wants_gaps: bool | None = None
    """Whether the user has chosen the scale of gaps. With None, the scores decide."""
    _has_gaps = False
    _chart: Chart | None = None
    _shown: object = None

    def next_axis(self) -> None:
        self.axis = AXES[(AXES.index(self.axis) + 1) % len(AXES)]

    def other_scale(self) -> None:
        self.wants_gaps = not self._has_gaps

    def on_click(self) -> None:
        self.next_axis()

    def show(self, state: RunState, elapsed: float, in_view: int) -> None:
        """On the line of the team `in_view`, each gain that followed a post is marked."""
        teams = [team for team in state.ranking()[:_MOST_TEAMS] if team.best]
        ends = [self._spent(team, elapsed) for team in teams]
        steps = {"time": TIME_STEPS, "tokens": (100,), "dollars": ()}[self.axis]
        ticks = round_ticks(max(ends, default=elapsed if self.axis == "time" else 0), steps)
        # Drawing is the costly part of the screen, so spending alone moves it only now and then.
        moved, ago = int(40 * max(ends, default=0) / ticks[-1]), wording.since_gain(state, elapsed)
        rounds = [(getattr(mark, self.axis), mark.number) for mark in state.round_marks]
        looks = self.axis, self.wants_gaps, self.app.theme, self.size, in_view, rounds
        if (key := ([team.best for team in teams], moved, ticks, ago, looks)) == self._shown:
            return
        self._shown, palette = key, palette_of(self.app)
        scale = gap_scale(state, wanted=self.wants_gaps)
        series = [
            Series(
                f"{team.number} ★" if team.best == state.best else str(team.number),
                palette.team(team.number),
                stairs(team.history, self.axis, end, scale),
            )
            for team, end in zip(teams, ends, strict=True)
        ]
        self._has_gaps = scale is not None
        self._chart = Chart(
            series,
            ticks,
            _TICK_LABELS[self.axis],
            palette.colours.secondary,
            None if scale else wording.landmark_of(state),
            scale.score if scale else None,
            [note for team in teams if team.number == in_view for note in self._notes(team, scale)],
            rounds,
        )
        self._name_it(state, ago)
        self.refresh()

    def _notes(self, team: TeamState, scale: GapScale | None) -> list[Note]:
        """Only the latest has words."""
        style = f"bold {palette_of(self.app).team(team.number)}"
        marked = [(step, step.after_post) for step in team.history if step.after_post]
        return [
            Note(
                (getattr(step, self.axis), scale.level(step.score) if scale else step.score),
                "✉",
                who_read(used) if step is marked[-1][0] else "",
                style,
            )
            for step, used in marked
        ]

    def _name_it(self, state: RunState, ago: str) -> None:
        known, is_wide = wording.landmark(state, " · {} {}"), self.size.width > 44
        self.border_title = Content.assemble(
            "Running best " if is_wide else "Best ",
            (wording.score(state.best_score), "bold $accent"),
            (known if is_wide else known.replace("best ", ""), "$secondary"),
        )
        parts = [f"last gain {ago} ago"] if ago else []
        if self._has_gaps:
            parts.append("log scale of the gap to the best" if self.size.width > 70 else "log")
        if self.axis != "time" or not parts:
            parts = [*parts, _CAPTIONS[self.axis]] if is_wide else [_CAPTIONS[self.axis]]
        self.border_subtitle = " · ".join(parts)

    def show_arms(self, state: RunState, elapsed: float, arms: dict[str, list[TeamState]]) -> None:
        """The best of each arm's teams, by time."""
        palette, series = palette_of(self.app), []
        for number, teams in enumerate(arms.values(), start=1):
            steps: list[Step] = []
            for step in sorted((s for team in teams for s in team.history), key=lambda s: s.seq):
                if beats(state.task.goal, step.score, steps[-1].score if steps else None):
                    steps.append(step)
            series.append(
                Series(chr(64 + number), palette.team(number), stairs(steps, "time", elapsed))
            )
        ticks, faint = round_ticks(elapsed, TIME_STEPS), palette.colours.secondary
        rounds = [(mark.time, mark.number) for mark in state.round_marks]
        landmark = wording.landmark_of(state)
        self._chart = Chart(series, ticks, format_duration, faint, landmark, rounds=rounds)
        self.border_title = "Each arm's best, by time"
        self.refresh()

    def render(self) -> Text:
        return Text("\n").join(self._chart.render(*self.size) if self._chart else [])

    def _spent(self, team: TeamState, elapsed: float) -> float:
        spent = {"time": elapsed, "tokens": team.spent.output_tokens, "dollars": team.spent.dollars}
        return spent[self.axis]
