"""The teams, best first."""

from textual.content import Content
from textual.widget import Widget

from teamrace.engine.record.state import RunState, TeamState
from teamrace.tui import wording
from teamrace.tui.themes import team_colour


class Leaderboard(Widget):
    BORDER_TITLE = "Teams"
    DEFAULT_CLASSES = "box"

    _state: RunState | None = None

    def show(self, state: RunState) -> None:
        self._state = state
        self.refresh()

    def render(self) -> Content:
        if self._state is None:
            return Content("")
        ranking, room = self._state.ranking(), max(2, self.size.height - 1)
        shown = ranking if len(ranking) <= room else ranking[: room - 1]
        lines = [Content.styled(f"{'':12}{'best':>10}{'valid':>8}{'share':>6}", "$secondary")]
        lines += [self._row(self._state, rank, team) for rank, team in enumerate(shown, start=1)]
        if len(shown) < len(ranking):
            lines.append(Content.styled(f"and {len(ranking) - len(shown):,} more", "$secondary"))
        return Content("\n").join(lines)

    def _row(self, state: RunState, rank: int, team: TeamState) -> Content:
        leads = rank == 1 and team.best is not None
        share = team.spent.output_tokens / max(1, state.spent.output_tokens)
        return Content.assemble(
            ("★  ", "$accent") if leads else (f"{rank:<3}", "$secondary"),
            (f"Team {team.number:<4}", team_colour(self.app, team.number)),
            (f"{wording.score(team.best_score):>10}", "bold" if leads else ""),
            (f"{f'{team.valid}/{team.submissions}':>8}{share:>6.0%}", "$secondary"),
        )
