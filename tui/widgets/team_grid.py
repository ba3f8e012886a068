"""As many team panes as fit, a page at a time."""

import math

from textual.widget import Widget

from teamrace.engine.viewing.feed import Feed
from teamrace.tui.widgets.team_pane import TeamPane

_LEAST_WIDTH, _LEAST_HEIGHT = 38, 6
_LINES_AT_ONCE = 24


def arrange(teams: int, width: int, height: int) -> tuple[int, int]:
    """Columns and rows. Of the grids that hold every team, the one with the best-shaped panes."""
    most_columns, most_rows = max(1, width // _LEAST_WIDTH), max(1, height // _LEAST_HEIGHT)
    grids = [(columns, math.ceil(teams / columns)) for columns in range(1, most_columns + 1)]
    return max(
        (grid for grid in grids if grid[1] <= most_rows),
        key=lambda grid: (min(width / grid[0] / 4, height / grid[1]), -grid[0]),
        default=(most_columns, most_rows),
    )


class TeamGrid(Widget):
    columns = per_page = 1
    _turn = 0
    _chosen = 0

    def show(self, feed: Feed, chosen: int) -> None:
        """The page that holds the team `chosen`."""
        assert feed.state
        teams = feed.state.teams
        columns, rows = arrange(len(teams), *self.size)
        self.columns, self.per_page = columns, columns * rows
        first = (chosen - 1) // self.per_page * self.per_page
        shown = teams[first : first + self.per_page]
        if len(self.children) < len(shown):
            self.mount_all(TeamPane() for _ in range(len(shown) - len(self.children)))
        panes = list(self.query_children(TeamPane))
        self._fill(panes, len(shown))
        pairs, before, self._chosen = list(zip(panes, shown, strict=False)), self._chosen, chosen
        is_new_page = not first < before <= first + self.per_page
        # Panes take turns, so that no frame is long enough to hold up a key press.
        lines_left = _LINES_AT_ONCE if before == chosen else 0
        for pane, team in pairs[self._turn % len(pairs) :] + pairs[: self._turn % len(pairs)]:
            if (
                lines_left > 0
                or is_new_page
                or (team.number in (before, chosen) and before != chosen)
            ):
                self._turn += lines_left > 0
                lines_left -= pane.size.height * pane.show(feed, team, chosen=team.number == chosen)

    def _fill(self, panes: list[TeamPane], count: int) -> None:
        """The panes of a last row that is not full are wider, so that no space is left empty."""
        in_last = count % self.columns or self.columns
        cells = math.lcm(self.columns, in_last)
        self.styles.grid_size_columns = cells
        self.styles.grid_size_rows = math.ceil(count / self.columns)
        for index, pane in enumerate(panes):
            pane.display = index < count
            pane.styles.column_span = cells // (
                self.columns if index < count - in_last else in_last
            )
