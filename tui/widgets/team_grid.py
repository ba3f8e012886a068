"""As many team panes as fit, a page at a time."""

import math

from textual.widget import Widget

from teamrace.engine.viewing.feed import Feed
from teamrace.tui.widgets.team_pane import TeamPane

_LEAST_WIDTH, _LEAST_HEIGHT = 38, 6
_LINES_AT_ONCE = 24


def arrange(teams: int, width: int, height: int) -> tuple[int, int]:
    """Columns and rows. Of the grids that hold every team, one with good panes and few gaps."""
    most_columns, most_rows = max(1, width // _LEAST_WIDTH), max(1, height // _LEAST_HEIGHT)
    grids = [(columns, math.ceil(teams / columns)) for columns in range(1, most_columns + 1)]

    def merit(grid: tuple[int, int]) -> tuple[float, int]:
        columns, rows = grid
        filled = teams / (columns * rows)
        return min(width / columns / 4, height / rows) * filled**2, -columns

    fitting = (grid for grid in grids if grid[1] <= most_rows)
    return max(fitting, key=merit, default=(most_columns, most_rows))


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
        self.styles.grid_size_columns = columns
        self.styles.grid_size_rows = rows
        for index, pane in enumerate(panes):
            pane.display = index < len(shown)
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
