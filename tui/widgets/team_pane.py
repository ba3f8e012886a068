"""One team: a summary, and beneath it, its messages, posts and scores as they come."""

import functools
from dataclasses import dataclass
from itertools import zip_longest

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from teamrace.engine.record.activity import Activity, Kind
from teamrace.engine.record.state import TeamState
from teamrace.engine.viewing.feed import Feed
from teamrace.tui import wording
from teamrace.tui.palette import palette_of
from teamrace.tui.themes import Colours
from teamrace.tui.widgets import team_summary
from teamrace.tui.widgets.team_summary import DOTS, TROUBLES, Line

SMALL_ROWS = 14
"""A pane of up to this many rows shows key posts, and leaves out routine calls."""

_ROUTINE = ("tool", "read", "post")
_COLOURS: dict[Kind, tuple[str, str]] = {
    "say": ("secondary", "foreground"),
    "tool": ("secondary", "secondary"),
    "error": ("warning", "warning"),
    "post": ("primary", "primary"),
    "read": ("primary", "secondary"),
    "valid": ("success", "secondary"),
    "team_best": ("success", "secondary"),
    "run_best": ("accent", "secondary"),
    "invalid": ("error", "foreground"),
    "note": ("secondary", "secondary"),
}
_MOST_DOTS = 16


@dataclass
class TeamChosen(Message):
    team: int


class TeamPane(Widget):
    """It draws its own lines, which is several times quicker than laying out text."""

    DEFAULT_CLASSES = "box"

    _number = 0
    _lines: list[Activity | Line] = []
    _digits = 1
    _shown: object = None
    _looks: tuple[int, Style, Colours]
    """These are slow to look up, so it is done once for all the lines of a frame."""

    def show(self, feed: Feed, team: TeamState, *, chosen: bool = False) -> bool:
        """Whether it had anything new to draw."""
        assert feed.state
        leads = bool(feed.state.best and feed.state.best.team == team.number)
        words, self._digits = team_summary.doing(feed, team), len(str(team.spec.size))
        score = wording.team_score(team)
        if feed.state.config.drafting and team.best:
            score = wording.PASSED
        frame = (team.number, score, wording.marks(team), team.node)
        key = (frame, leads, words, chosen, self.size, self.app.theme)
        before, self._lines = self._lines, self._lines_for(feed, team, words)
        if key == self._shown:  # While agents write, most of the pane stays as it is.
            rows = [
                y for y, (old, new) in enumerate(zip_longest(before, self._lines)) if old != new
            ]
            if rows:
                self.refresh(Region(0, rows[0], self.size.width, rows[-1] - rows[0] + 1))
            return bool(rows)
        self._number, self._shown = team.number, key
        self.set_class(chosen, "-chosen")
        name = f"Team {team.number}"
        if team.spec.size == 1 and any(each.spec.size > 1 for each in feed.state.teams):
            name += " (solo)"
        self.border_title = Content.assemble(
            (
                f"▸ {name}" if chosen else name,
                f"bold {palette_of(self.app).team(team.number)}",
            ),
            (" ★ ", "$accent") if leads else (" · ", "$secondary"),
            score,
            (wording.marks(team), "$warning"),
        )
        self.border_subtitle = Content(wording.harmless(f"{team.node} ".lstrip())) + _dots(words)
        self.refresh()
        return True

    def _lines_for(self, feed: Feed, team: TeamState, words: list[str]) -> list[Activity | Line]:
        rows, activity = max(1, self.size.height), team.activity
        head = [
            team_summary.standing_line(team, feed.elapsed()),
            *team_summary.trouble_lines(words),
            *team_summary.post_used_lines(team, self.size.width),
        ]
        writers = rows // 3
        if rows <= SMALL_ROWS and not self.has_class("-zoomed"):
            posts = team.key_posts()[: max(1, (rows - 1) // 3)]
            head += map(team_summary.post_line, posts)
            activity, writers = [line for line in activity if line.kind not in _ROUTINE], rows // 6
        if rows > len(head) + 4:
            head.append((("┄" * self.size.width, "panel"),))
        writing = sorted(feed.writing.get(team.number, {}).items())[: max(not activity, writers)]
        lines: list[Activity | Line] = [*activity, *(self._writing(*each) for each in writing)]
        return [*head[:rows], *lines[max(0, len(lines) + len(head) - rows) :]]

    def _writing(self, agent: int, text: str) -> Line:
        width = self.size.width
        tail = " ".join(text[-2 * width :].split())[-max(1, width - self._digits - 4) :]
        return ((f"a{agent:<{self._digits}} ✎ {tail}", "italic secondary"),)

    def on_click(self) -> None:
        self.post_message(TeamChosen(self._number))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._looks = self.size.width, self.rich_style, palette_of(self.app).colours
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else ()
        return _drawn(self._pieces(line) if isinstance(line, Activity) else line, *self._looks)

    def _pieces(self, line: Activity) -> Line:
        head, text = _COLOURS[line.kind]
        gap = "  " if line.score is not None else " "
        return (
            (f"{wording.who(line):<{self._digits + 1}} ", "secondary"),
            (wording.headline(line) + gap, f"bold {head}" if line.kind.endswith("best") else head),
            (line.text, text),
        )


@functools.lru_cache(maxsize=1024)
def _drawn(line: Line, width: int, base: Style, colours: Colours) -> Strip:
    """Most lines of a frame were in the last one too, a row or two lower."""
    segments = []
    for text, style in line:
        manner, _, colour = style.rpartition(" ")
        shown = Style.parse(f"{manner} {getattr(colours, colour)}")
        segments.append(Segment(wording.harmless(text), base + shown))
    if (strip := Strip(segments)).cell_length > width:
        return Strip.join([strip.crop(0, width - 1), Strip([Segment("…", base)])])
    return strip.adjust_cell_length(width, base)


def _dots(words: list[str]) -> Content:
    """A sign for each agent, or for a large team, a count of each sign."""
    signs = [(DOTS[word], word) for word in words]
    if len(words) > _MOST_DOTS:
        signs = [(f" {dot} {words.count(w)} ", w) for w, dot in DOTS.items() if w in words]
    return Content.assemble(
        *((sign, "bold $error" if word in TROUBLES else "") for sign, word in signs)
    )
