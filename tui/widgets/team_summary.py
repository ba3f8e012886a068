"""What heads a team's pane: its last gain, who is in trouble, and the posts that matter."""

from teamrace.engine.record.state import KnownPost, TeamState
from teamrace.engine.viewing.feed import Feed
from teamrace.tui import wording
from teamrace.tui.post_words import last_post_used, read_and_gained

Line = tuple[tuple[str, str], ...]
"""Pieces of text, each with the name of its colour in the theme."""

DOTS = {
    "loaded": "●",
    "waiting": "○",
    "tool": "◐",
    "queued": "◌",
    "idle": "z",
    "stuck": "↻",
    "failing": "!",
    "paused": "‖",
    "done": "·",
    "lost": "✗",
}
TROUBLES = ("stuck", "failing", "lost")

_NAMED = {word: word for word in ("idle", *TROUBLES)} | {"queued": "waiting for a core"}
_MOST_NAMED = 3


def doing(feed: Feed, team: TeamState) -> list[str]:
    """For each agent, a key of DOTS."""
    loaded = set(feed.model_status.loaded) if feed.model_status else None
    words = []
    for number, agent in enumerate(team.agents, start=1):
        word: str = agent.doing
        if word != "lost" and (team.stopped or not feed.is_live):
            word = "done"
        elif word in ("turn", "tool") and (trouble := agent.trouble):
            word = trouble
        elif word == "turn":
            word = "loaded" if loaded is None or (team.number, number) in loaded else "waiting"
        elif word == "tool" and number in feed.waiting.get(team.number, ()):
            word = "queued"
        words.append(word)
    return words


def standing_line(team: TeamState, elapsed: float) -> Line:
    counts = f" · {team.valid} of {team.submissions} valid" if team.submissions else ""
    if not team.best:
        return ((f"No best yet{counts}", "secondary"),)
    return (
        (f"▲ {wording.since_gain(team, elapsed)} ago", "success"),
        (f" by a{team.best.agent}{counts}", "secondary"),
    )


def post_used_lines(team: TeamState, width: int) -> list[Line]:
    """One line on the latest gain that followed a post, or none."""
    used = last_post_used(team)
    return [((read_and_gained(used, width), "success"),)] if used else []


def trouble_lines(words: list[str]) -> list[Line]:
    """One line, or none."""
    pieces = []
    for word, name in _NAMED.items():
        if agents := [f"a{number}" for number, own in enumerate(words, start=1) if own == word]:
            who = " ".join(agents) if len(agents) <= _MOST_NAMED else str(len(agents))
            pieces.append(
                (f"{DOTS[word]} {who} {name}  ", "error" if word in TROUBLES else "warning")
            )
    return [tuple(pieces)] if pieces else []


def post_line(post: KnownPost) -> Line:
    """Its marks come first, since a long title is cut."""
    marks = f"↳{len(post.readers)}" if post.readers else ""
    return (
        ("✉ ", "primary"),
        ("▲" if post.last_gain else "", "success"),
        (f"{marks} " if marks else "", "secondary"),
        (post.title, "primary"),
    )
