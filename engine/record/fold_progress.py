"""The part of the fold that shows how work is going: who is in trouble, and which posts matter."""

from teamrace.engine.record import events
from teamrace.engine.record.repeats import Repeats
from teamrace.engine.record.state import AgentState, KnownPost, PostUsed, TeamState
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
            agent.read_lately = [*agent.read_lately, *agent.just_read][-READS_KEPT:]
            agent.just_read = []
            agent.has_failed = False
            agent.idle_turns = 0 if event.reply.calls else agent.idle_turns + 1
        case events.ToolResult():
            agent.repeats.take(event)
            agent.has_failed |= event.fault is not None
            if not agent.calls_left:
                _end_turn(agent)
        case events.VerdictGiven(outcome="invalid", stage="live"):
            agent.has_failed = True
        case events.VerdictGiven() if is_gain:
            _note_gain(team, agent, event)
        case events.PostRead():
            _note_read(team, agent, event)


def _end_turn(agent: AgentState) -> None:
    agent.failed_turns = agent.failed_turns + 1 if agent.has_failed else 0


def _note_gain(team: TeamState, agent: AgentState, verdict: events.VerdictGiven) -> None:
    """A later verdict on an earlier answer says nothing of what was read before it."""
    if verdict.stage not in ("live", "confirm") or not agent.read_lately:
        return
    read = {each.post for each in agent.read_lately}
    for post in team.known_posts:
        if post.id in read:
            post.last_gain = verdict.seq
    used = agent.read_lately[-1].model_copy(update={"after": team.best_score})
    team.history[-1] = team.history[-1].model_copy(update={"after_post": used})
    agent.read_lately = []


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
            used = PostUsed(
                agent=read.agent, post=post.id, title=post.title, before=agent.best_score
            )
            agent.just_read = [*agent.just_read, used][-READS_KEPT:]
