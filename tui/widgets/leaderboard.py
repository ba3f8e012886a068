"""The teams, best first, with how long ago each improved and how many agents are in trouble."""

import math

from textual import events
from textual.content import Content
from textual.widget import Widget

from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.viewing.feed import Feed
from teamrace.tui import wording
from teamrace.tui.palette import palette_of
from teamrace.tui.widgets.team_pane import TeamChosen
from teamrace.tui.widgets.team_summary import TROUBLES, doing

_WIDE, _HALF = 48, 19


class Leaderboard(Widget):
    BORDER_TITLE = "Teams"
    DEFAULT_CLASSES = "box"

    _places: dict[tuple[int, bool], int] = {}
    """The team at each row, in the left and in the right half."""
    _text = Content("")

    def show(self, feed: Feed) -> None:
        """Where one column would hide teams, there are two, with less on each."""
        assert feed.state
        ranking, rows = feed.state.ranking(), max(2, self.size.height)
        if len(ranking) < rows:
            lines = self._table(feed, ranking)
        else:
            lines = self._two_columns(feed, ranking[: 2 * rows])
        hidden = len(ranking) - len(set(self._places.values()))
        self.border_subtitle = f"and {hidden:,} more" if hidden else ""
        if not (text := Content("\n").join(lines)).is_same(self._text):
            self._text = text
            self.refresh()

    def render(self) -> Content:
        return self._text

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at and (team := self._places.get((at.y, at.x >= _HALF))):
            self.post_message(TeamChosen(team))

    def _table(self, feed: Feed, teams: list[TeamState]) -> list[Content]:
        assert feed.state
        state, is_wide = feed.state, self.size.width >= _WIDE
        more = f"{'valid':>10}{'share':>6}" if is_wide else ""
        lines = [Content.styled(f"{'':11}{'best':>11}{'last gain':>10}{'':4}{more}", "$secondary")]
        for rank, (team, score) in enumerate(zip(teams, _scores(teams, 9), strict=True), start=1):
            written = state.spent.output_tokens
            share = f"{team.spent.output_tokens / written:.0%}" if written else "–"
            counts = f"{f'{team.valid}/{team.submissions}':>10}{share:>6}" if is_wide else ""
            lines.append(
                Content.assemble(
                    ("★  ", "$accent") if _leads(state, team) else (f"{rank:<3}", "$secondary"),
                    (f"Team {team.number:<3}", palette_of(self.app).team(team.number)),
                    (f"{score:>11}", "bold" * _leads(state, team)),
                    (f"{wording.since_gain(team, feed.elapsed()):>10}", "$secondary"),
                    (f"{f'⚠{count}' if (count := _in_trouble(feed, team)) else '':>4}", "$warning"),
                    (counts, "$secondary"),
                )
            )
        self._places = {
            (y, side): t.number for y, t in enumerate(teams, 1) for side in (False, True)
        }
        return lines

    def _two_columns(self, feed: Feed, teams: list[TeamState]) -> list[Content]:
        assert feed.state
        rows = math.ceil(len(teams) / 2)
        cells = [
            Content.assemble(
                ("★" if _leads(feed.state, team) else " ", "$accent"),
                (f"{team.number:<3}", f"bold {palette_of(self.app).team(team.number)}"),
                f"{score:>8}",
                (f"{_short(wording.since_gain(team, feed.elapsed())):>4}", "$secondary"),
                (" ⚠" if _in_trouble(feed, team) else "  ", "$warning"),
            )
            for team, score in zip(teams, _scores(teams, 7), strict=True)
        ]
        self._places = {(n % rows, n >= rows): team.number for n, team in enumerate(teams)}
        return [Content("").join(cells[row::rows]) for row in range(rows)]


def _scores(teams: list[TeamState], most_digits: int) -> list[str]:
    texts = wording.aligned([team.best_score for team in teams], most_digits)
    return [text if t.best else wording.team_score(t) for t, text in zip(teams, texts, strict=True)]


def _short(age: str) -> str:
    return "".join(age.partition("h")[:2])


def _leads(state: RunState, team: TeamState) -> bool:
    return bool(state.best and state.best.team == team.number)


def _in_trouble(feed: Feed, team: TeamState) -> int:
    return sum(word in TROUBLES for word in doing(feed, team))
