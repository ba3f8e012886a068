"""A comparison's arms, side by side."""

import statistics
from collections import defaultdict

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from teamrace.engine.analysis.samples import pool_name
from teamrace.engine.record.state import RunState, TeamState
from teamrace.tui import wording
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.best_plot import BestPlot


def arms_of(state: RunState) -> dict[str, list[TeamState]]:
    """Each with its teams, best first."""
    arms: dict[tuple[str, int], list[TeamState]] = defaultdict(list)
    for team in state.ranking():
        arms[team.spec.variant, team.spec.size].append(team)
    return {pool_name(size, variant): arms[variant, size] for variant, size in sorted(arms)}


class ArmsScreen(RunScreen):
    def body(self) -> ComposeResult:
        yield BestPlot()
        yield Horizontal(*(Static(classes="box arm") for _ in arms_of(self.state)), classes="fill")

    def version(self) -> object:
        return self.state.seq, int(self.feed.elapsed()), self.size

    async def load(self) -> None:
        arms = arms_of(self.state)
        self.query_one(BestPlot).show_arms(self.state, self.feed.elapsed(), arms)
        panes = self.query(".arm").results(Static)
        for number, (pane, (name, teams)) in enumerate(
            zip(panes, arms.items(), strict=False), start=1
        ):
            pane.border_title = Content.styled(
                wording.harmless(f"{chr(64 + number)} {name}"), f"bold {self.palette.team(number)}"
            )
            pane.update(self._standing(teams, pane.size.height))

    def _standing(self, teams: list[TeamState], height: int) -> Text:
        faint, leader = self.palette.colours.secondary, self.state.best and self.state.best.team
        scores = [team.best.score for team in teams if team.best]
        facts = {
            "best": wording.score(teams[0].best_score),
            "mean": wording.score(statistics.fmean(scores) if scores else None),
            "scored": f"{len(scores)} of {len(teams)}",
            "tokens": wording.briefly(sum(team.spent.output_tokens for team in teams)),
            "cost": wording.dollars(sum(team.spent.dollars for team in teams)),
        }
        lines = [
            Text.assemble((f"{name:<7}", faint), (value, "bold" if name == "best" else ""))
            for name, value in facts.items()
        ]
        lines.append(Text())
        for team in teams[: max(0, height - len(lines))]:
            star = " ★" if team.number == leader else ""
            lines.append(
                Text.assemble(
                    (f"t{team.number:<6}", faint),
                    wording.team_score(team),
                    (star + wording.marks(team), self.palette.colours.accent),
                )
            )
        return Text("\n").join(lines)
