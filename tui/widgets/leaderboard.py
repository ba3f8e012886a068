"""The teams, best first."""

from textual import events
from textual.content import Content
from textual.widget import Widget

from teamrace.engine.record.state import RunState, TeamState
from teamrace.tui import wording
from teamrace.tui.palette import palette_of
from teamrace.tui.widgets.team_pane import TeamChosen


class Leaderboard(Widget):
    BORDER_TITLE = "Teams"
    DEFAULT_CLASSES = "box"

    _teams: tuple[int, ...] = ()
    _text = Content("")

    def show(self, state: RunState) -> None:
        ranking, room = state.ranking(), max(2, self.size.height - 1)
        shown = ranking if len(ranking) <= room else ranking[: room - 1]
        lines = [Content.styled(f"{'':12}{'best':>10}{'valid':>8}{'share':>6}", "$secondary")]
        lines += [self._row(state, rank, team) for rank, team in enumerate(shown, start=1)]
        if len(shown) < len(ranking):
            lines.append(Content.styled(f"and {len(ranking) - len(shown):,} more", "$secondary"))
        self._teams = tuple(team.number for team in shown)
        if not (text := Content("\n").join(lines)).is_same(self._text):
            self._text = text
            self.refresh()

    def render(self) -> Content:
        return self._text

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and 1 <= at.y <= len(self._teams):
            self.post_message(TeamChosen(self._teams[at.y - 1]))

    def _row(self, state: RunState, rank: int, team: TeamState) -> Content:
        leads = rank == 1 and team.best is not None
        share = team.spent.output_tokens / max(1, state.spent.output_tokens)
        return Content.assemble(
            ("★  ", "$accent") if leads else (f"{rank:<3}", "$secondary"),
            (f"Team {team.number:<4}", palette_of(self.app).team(team.number)),
            (f"{wording.team_score(team):>10}", "bold" if leads else ""),
            (f"{f'{team.valid}/{team.submissions}':>8}{share:>6.0%}", "$secondary"),
        )
