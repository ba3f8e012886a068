"""One team: its agents, and all that it has done lately."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from teamrace.tui import wording
from teamrace.tui.screens.run.one_team_screen import OneTeamScreen
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.team_pane import TeamPane
from teamrace.tui.widgets.team_summary import DOTS, TROUBLES, doing

_WORDS = {"loaded": "writing", "tool": "in a tool", "queued": "needs a core"}


class TeamScreen(OneTeamScreen):
    STAYS_BENEATH = True
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,z", "zoom('agent')", "Zoom", priority=True, tooltip="Zoom into this agent"),
    ]

    def body(self) -> ComposeResult:
        yield Static(
            f"{'agent':<21}{'best':>10}{'turns':>7}{'tokens':>8}{'hand-overs':>12}",
            classes="columns",
        )
        yield Rows()
        yield TeamPane(classes="box fill -zoomed")

    def paint(self) -> None:
        self.query_one(TeamPane).show(self.feed, self.team)

    def version(self) -> object:
        return self.team.number, self.team.last_seq, doing(self.feed, self.team)

    async def load(self) -> None:
        rows, words = [], doing(self.feed, self.team)
        for number, (agent, word) in enumerate(zip(self.team.agents, words, strict=True), start=1):
            leads = bool(self.team.best and self.team.best.agent == number)
            tokens = (
                wording.briefly(agent.spent.output_tokens) if agent.spent.output_tokens else "–"
            )
            text = (
                f"a{number:<4}{DOTS[word]} {_WORDS.get(word, word):<12}{'▲' if leads else ' '} "
                f"{wording.score(agent.best_score):>10}{agent.spent.turns:>7,}"
                f"{tokens:>8}{max(0, agent.contexts - self.team.round.number):>12}"
            )
            rows.append(
                (number, Text(text, self.palette.colours.error if word in TROUBLES else ""))
            )
        self.query_one(Rows).show(rows)

    def on_option_list_option_highlighted(self) -> None:
        self.focus_on.agent = min(self.query_one(Rows).key or 1, self.team.spec.size)

    def on_option_list_option_selected(self) -> None:
        self.open("agent")
