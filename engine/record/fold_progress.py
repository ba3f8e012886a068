"""The part of the fold that shows how work is going: who is in trouble, and which posts matter."""

from teamrace.engine.record import events
from teamrace.engine.record.repeats import Repeats
from teamrace.engine.record.state import AgentState, KnownPost, TeamState
from teamrace.verifiers.common.text import shorten

POSTS_KEPT, READS_KEPT = 8, 3
"""A team keeps that many recent posts, and as many that led to a gain."""


def fold_progress(team: TeamState, event: events.AnyEvent, *, is_gain: bool) -> None:
    """Call it after the rest of the fold. `is_gain` says whether the team's best has improved."""
    if isinstance(event, events.Post):
        _note_post(team, event)
    if not event.agent:
        return
    agent = team.agents[event.agent - 1]
    match event:
        case events.Message(kind="start"):
            agent.repeats = Repeats()
        case events.Turn():
            agent.repeats.take(event)
            agent.has_failed = not event.reply.calls
            if not event.reply.calls:
                _end_turn(agent)
        case events.ToolResult():
            agent.repeats.take(event)
            agent.has_failed |= event.fault is not None
            if not agent.calls_left:
                _end_turn(agent)
        case events.VerdictGiven(outcome="invalid", stage="live"):
            agent.has_failed = True
        case events.VerdictGiven() if is_gain:
            for post in team.known_posts:
                post.last_gain = event.seq if post.id in agent.read_lately else post.last_gain
            agent.read_lately = []
        case events.PostRead():
            _note_read(team, agent, event)


def _end_turn(agent: AgentState) -> None:
    agent.failed_turns = agent.failed_turns + 1 if agent.has_failed else 0


def _note_post(team: TeamState, post: events.Post) -> None:
    title = shorten(" ".join(post.title.split()), 200)
    known = [*team.known_posts, KnownPost(id=post.id, agent=post.agent, title=title)]
    useful = sorted((each for each in known if each.last_gain), key=lambda each: each.last_gain)
    kept = {each.id for each in (*useful[-POSTS_KEPT:], *known[-POSTS_KEPT:])}
    team.known_posts = [each for each in known if each.id in kept]


def _note_read(team: TeamState, agent: AgentState, read: events.PostRead) -> None:
    team.reads += 1
    for post in team.known_posts:
        if post.id == read.id and read.agent not in (post.agent, *post.readers):
            post.readers.append(read.agent)
            agent.read_lately = [*agent.read_lately, post.id][-READS_KEPT:]
