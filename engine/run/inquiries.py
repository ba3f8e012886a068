"""Answer a person's question from an agent's transcript, as the log has it."""

from collections.abc import Awaitable, Callable

from teamrace.engine.agents.copies import CopyRequest, copy_request, words_of
from teamrace.engine.bus.inquiry import Answered, Inquiry
from teamrace.engine.models.protocol import (
    NO_AGENT,
    ContextFullError,
    Reply,
    RequestFailedError,
    Speaker,
)
from teamrace.engine.record import events
from teamrace.engine.record.log import EventLog, Query
from teamrace.engine.record.state import RunState, TeamState
from teamrace.verifiers.common.errors import UserError

MAX_QUESTION = 64_000

AskCopy = Callable[[int, CopyRequest], Awaitable[Reply]]


async def answer_inquiry(
    log: EventLog, state: RunState, inquiry: Inquiry, ask: AskCopy
) -> Answered:
    until = min(inquiry.until or state.seq, state.seq)
    request = _request_for(log, state, inquiry, until)
    try:
        reply = await ask(inquiry.team, request)
    except ContextFullError:
        raise UserError(
            "The agent's context has no room for this question.",
            "Ask a shorter one, in a new conversation.",
        ) from None
    except RequestFailedError as error:
        raise UserError(f"The model did not answer. {error}", "Try again.") from None
    if not (text := words_of(reply)):
        raise UserError("The agent's reply was empty.", "Ask again, in other words.")
    return Answered(text=text, until=until, **reply.usage.model_dump())


def _request_for(log: EventLog, state: RunState, inquiry: Inquiry, until: int) -> CopyRequest:
    """Raises a UserError if the question cannot be put."""
    if not 0 < len(inquiry.question.strip()) <= MAX_QUESTION:
        raise UserError(
            "The question is empty, or too long.", f"Write up to {MAX_QUESTION:,} characters."
        )
    team = team_of(state, inquiry.team, inquiry.agent)
    own = Query(team=team.number, agent=inquiry.agent, until=until)
    latest = {"limit": 1, "newest": True}
    starts = log.find(own.model_copy(update=latest | {"types": ["message"], "kind": "start"}))
    model = state.model_of(team)
    if not (starts and model):
        raise UserError(
            f"Agent {inquiry.agent} of team {team.number} has not begun.", "Ask once it has."
        )
    start = starts[0].seq
    before = Query(types=["team_started"], team=team.number, until=start, limit=1, newest=True)
    (started,) = log.find(before)
    assert isinstance(started, events.TeamStarted)
    speaker = Speaker(team=team.number, agent=inquiry.agent, team_size=team.spec.size)
    if inquiry.until:  # The agent has gone on since, so its cache would tell too much.
        speaker = NO_AGENT
    past = log.find(own.model_copy(update={"after": start - 1}))
    pinned = inquiry.model_copy(update={"until": until})
    return copy_request(pinned, speaker, started.brief, past, model.context)


def team_of(state: RunState, team: int, agent: int | None = None) -> TeamState:
    """Raises a UserError if the run has no such team, or the team no such agent."""
    if not 1 <= team <= len(state.teams):
        raise UserError(f"There is no team {team}.", f"Choose from 1 to {len(state.teams)}.")
    size = state.teams[team - 1].spec.size
    if agent is not None and not 1 <= agent <= size:
        raise UserError(f"Team {team} has no agent {agent}.", f"Choose from 1 to {size}.")
    return state.teams[team - 1]
