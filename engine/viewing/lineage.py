"""How a best came about, as far as the log shows. It shows order, and never cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from teamrace.engine.record import events
from teamrace.engine.scoring.scoreboard import Scoreboard
from teamrace.tasks.definition.manifest import Goal

TYPES = ["post", "post_read", "verdict"]


@dataclass(eq=False)
class Link:
    event: events.Post | events.PostRead | events.VerdictGiven
    earlier_best: "Link | None" = None
    """Of the same agent."""
    after: list["Link"] = field(default_factory=list)
    """For a read, its post. For an improvement, the first reads since the one before."""


def lineage(team_events: Sequence[events.AnyEvent], goal: Goal, best_seq: int) -> list[Link]:
    """The posts, reads and improvements that lead to the verdict `best_seq`, in order."""
    found: set[Link] = set()
    pending = [link for link in _links(team_events, goal, best_seq) if link.event.seq == best_seq]
    while pending:
        if (link := pending.pop()) not in found:
            found.add(link)
            pending += [*link.after, *filter(None, [link.earlier_best])]
    return sorted(found, key=lambda link: link.event.seq)


def _links(team_events: Sequence[events.AnyEvent], goal: Goal, best_seq: int) -> list[Link]:
    links: list[Link] = []
    posts: dict[int, Link] = {}
    board = Scoreboard(goal=goal)
    bests: dict[int | None, Link] = {}
    reads: defaultdict[int, list[Link]] = defaultdict(list)
    already_read: set[tuple[int, int]] = set()
    for event in team_events:
        best = bests.get(event.agent)
        if isinstance(event, events.ScoresCleared):
            board = Scoreboard(goal=goal)
            bests.clear()
        elif isinstance(event, events.Post):
            posts[event.id] = Link(event, earlier_best=best)
        elif isinstance(event, events.PostRead) and event.id in posts:
            if event.author != event.agent and (event.agent, event.id) not in already_read:
                already_read.add((event.agent, event.id))
                reads[event.agent].append(Link(event, after=[posts[event.id]]))
        elif isinstance(event, events.VerdictGiven):
            board.take(event)
            now = board.best_of(event.team, event.agent)
            is_gain = now is not None and now.seq == event.seq
            if is_gain or event.seq == best_seq:  # The latter may have risen when another fell.
                # A later verdict on an earlier answer says nothing of what was read before it.
                is_fresh = event.stage in ("live", "confirm")
                after = reads.pop(event.agent, []) if is_fresh else []
                links.append(Link(event, best if is_gain else None, after))
                bests[event.agent] = links[-1]
    return links
