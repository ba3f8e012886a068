"""One team: its messages, posts and scores, and what its agents are writing."""

from textual.content import Content
from textual.widget import Widget

from teamrace.engine.bus.feed import RunFeed
from teamrace.engine.record.activity import Activity, Kind
from teamrace.engine.record.state import TeamState
from teamrace.tui import wording
from teamrace.tui.themes import team_colour

_STYLES: dict[Kind, tuple[str, str]] = {
    "say": ("$secondary", ""),
    "tool": ("$secondary", "$secondary"),
    "error": ("$warning", "$warning"),
    "post": ("$primary", "$primary"),
    "read": ("$primary", "$secondary"),
    "valid": ("$success", "$secondary"),
    "team_best": ("bold $success", "$secondary"),
    "run_best": ("bold $accent", "$secondary"),
    "invalid": ("$error", ""),
    "note": ("$secondary", "$secondary"),
}
_DOTS = {"loaded": "●", "waiting": "○", "tool": "◐", "done": "·"}
_MOST_DOTS = 16


class TeamPane(Widget):
    DEFAULT_CLASSES = "box"

    _team: TeamState | None = None
    _writing: tuple[tuple[int, str], ...] = ()
    _shown: object = None

    def show(self, feed: RunFeed, team: TeamState) -> None:
        assert feed.state
        writing = tuple(sorted(feed.writing.get(team.number, {}).items()))
        leads = bool(feed.state.best and feed.state.best.team == team.number)
        dots = _dots(feed, team)
        key = (team.number, team.last_seq, writing, leads, dots, self.app.theme)
        if key == self._shown:
            return
        self._team, self._writing, self._shown = team, writing, key
        self.border_title = Content.assemble(
            (f"Team {team.number}", f"bold {team_colour(self.app, team.number)}"),
            (" ★ ", "$accent") if leads else (" · ", "$secondary"),
            wording.score(team.best_score),
        )
        self.border_subtitle = Content(dots)
        self.refresh()

    def render(self) -> Content:
        if self._team is None:
            return Content("")
        width, height = self.size
        digits = len(str(self._team.spec.size))
        writing = self._writing[: max(1, height // 3)]
        room = height - len(writing)
        lines = [_line(item, digits) for item in self._team.activity[-room:]] if room > 0 else []
        for agent, text in writing:
            tail = wording.harmless(" ".join(text.split()))[-max(1, width - digits - 4) :]
            lines.append(Content.styled(f"a{agent:<{digits}} ✎ {tail}", "italic $secondary"))
        return Content("\n").join(lines)


def _line(activity: Activity, digits: int) -> Content:
    head_style, text_style = _STYLES[activity.kind]
    return Content.assemble(
        (f"a{activity.agent:<{digits}} ", "$secondary"),
        (wording.headline(activity) + ("  " if activity.score is not None else " "), head_style),
        (wording.harmless(activity.text), text_style),
    )


def _dots(feed: RunFeed, team: TeamState) -> str:
    """A sign for each agent, or for a large team, a count of each sign."""
    over = feed.engine_lost or bool(feed.state and feed.state.ended)
    loaded = set(feed.model_status.loaded) if feed.model_status else None
    dots = []
    for number, agent in enumerate(team.agents, start=1):
        doing: str = "done" if over else agent.doing
        if doing == "turn":
            doing = "loaded" if loaded is None or (team.number, number) in loaded else "waiting"
        dots.append(_DOTS[doing])
    if len(dots) <= _MOST_DOTS:
        return "".join(dots)
    return "  ".join(f"{dot} {dots.count(dot)}" for dot in _DOTS.values() if dot in dots)
