"""The steps that led to a best, in words and as lanes."""

from rich.text import Text

from teamrace.engine.record import events
from teamrace.engine.viewing.lineage import Link
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.themes import Colours

_MOST_LANES, _LANE = 10, 3


def in_words(links: list[Link]) -> list[tuple[str, str]]:
    """A sign and a sentence for each."""
    scores = [link.event.score for link in links if isinstance(link.event, events.VerdictGiven)]
    digits = wording.digits_for(scores)
    return [_describe(link, digits, is_last=link is links[-1]) for link in links]


def lineage_rows(links: list[Link], colours: Colours, width: int) -> tuple[Text, list[Text]]:
    """A heading, and a row for each link. Each agent has a lane, if there is room for that."""
    lanes = sorted({link.event.agent or 0 for link in links})
    lanes = lanes if len(lanes) <= min(_MOST_LANES, (width - 60) // _LANE) else []
    styles = {"✉": colours.primary, "▲": colours.success, "★": f"bold {colours.accent}"}
    rows = []
    for link, (sign, words) in zip(links, in_words(links), strict=True):
        style = styles.get(sign, colours.foreground)
        rows.append(
            Text.assemble(
                (f"{wording.clock(link.event.elapsed or 0):>8} ", colours.secondary),
                _lanes(lanes, link, Text(sign, style), colours.secondary),
                " ",
                prose.plain(" ".join(words.split()), style),
            )
        )
    names = "".join(f"{_name(lane):<{_LANE}}" for lane in lanes)
    return Text(f"{'time':>8} {names}", colours.secondary), rows


def _describe(link: Link, digits: int, *, is_last: bool) -> tuple[str, str]:
    event, who = link.event, _name(link.event.agent)
    if isinstance(event, events.Post):
        return "✉", f"{who} posted {event.id}: {event.title}"
    if isinstance(event, events.PostRead):
        whose = f"a{event.author}'s" if event.author else "your"
        return "●", f"{who} read {whose} post {event.id}"
    before, now = link.earlier_best and link.earlier_best.event, wording.score(event.score, digits)
    text = f"{who} scored {now}"
    if isinstance(before, events.VerdictGiven):
        text = f"{who} improved from {wording.score(before.score, digits)} to {now}"
    posts = [str(read.event.id) for read in link.after if isinstance(read.event, events.PostRead)]
    if posts:
        noun = "posts" if len(posts) > 1 else "post"
        text += f" after reading {noun} {', '.join(posts)}"
    return "★" if is_last else "▲", text


def _lanes(lanes: list[int], link: Link, sign: Text, faint: str) -> Text:
    """A read is an arrow from the author's lane."""
    if not lanes:
        return sign
    cells, event = list("│".ljust(_LANE) * len(lanes)), link.event
    own = _LANE * lanes.index(event.agent or 0)
    if isinstance(event, events.PostRead) and (event.author or 0) in lanes:
        start = _LANE * lanes.index(event.author or 0)
        low, high = sorted((start, own))
        cells[low:high] = "─" * (high - low)
        cells[start], cells[own + (-1 if start < own else 1)] = "├▸" if start < own else "┤◂"
    return Text.assemble(("".join(cells[:own]), faint), sign, ("".join(cells[own + 1 :]), faint))


def _name(agent: int | None) -> str:
    return f"a{agent}" if agent else "you"
