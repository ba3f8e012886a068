"""How long a run will take and how much each agent will write, from a measured speed."""

import math
import statistics
from dataclasses import dataclass, replace

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.team_shapes import TeamSpec, guided_size
from teamrace.engine.models.local.fair_queue import longest_slice
from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.models.speed import Speed
from teamrace.engine.models.turn_shape import MEAN_REPLY, READ_PER_WRITTEN
from teamrace.engine.record.state import RunState

TEAMS_PAY_OFF = 400_000
"""Output tokens for each agent. Below it, solo agents came out ahead (arXiv:2609.21032)."""

# What agents are assumed to do, until a run shows otherwise.
CONSTRAINED_TURN_TOKENS = 120
BRIEF_TOKENS = 500

LEAST_SECONDS_TO_REVISE = 30
NIGHT_HOURS = 12


@dataclass(frozen=True)
class Proposal:
    teams: int
    team_size: int
    tokens: float


@dataclass(frozen=True)
class Forecast:
    seconds: float
    tokens: float
    """Output, for each agent."""
    turn_tokens: int | None
    """The length assumed for a turn, if the budget of turns decides."""
    proposal: Proposal | None
    """A better shape for the same time, if these teams get too little to pay off."""
    seconds_to_pay_off: float

    def rate(self, agents: int) -> float:
        return agents * self.tokens / self.seconds


@dataclass(frozen=True)
class SuitedRace:
    teams: int
    team_size: int
    hours: int


def race_that_pays(model: ModelInfo) -> SuitedRace | None:
    """Two small teams, if a night gives each agent enough. Otherwise, two solo agents."""
    for size in (3, 2):
        config = RunConfig(task="labs", teams=2, team_size=size)
        if not (ahead := forecast(config, model)):
            return None
        hours = math.ceil(1.1 * ahead.seconds_to_pay_off / 3600)  # The margin is for drift.
        if hours <= NIGHT_HOURS:
            return SuitedRace(2, size, hours)
    return SuitedRace(2, 1, 1)


def forecast(config: RunConfig, model: ModelInfo) -> Forecast | None:
    """Time in tools is left out: while one agent waits on them, others use the model."""
    if not (pace := _assumed_pace(config, model)):
        return None
    ahead = _forecast(config, pace)
    if ahead.tokens >= TEAMS_PAY_OFF or all(spec.size == 1 for spec in config.specs):
        return ahead
    return replace(ahead, proposal=_propose(pace, config.agents, ahead.seconds))


def revised_forecast(state: RunState) -> Forecast | None:
    """The forecast for the whole run, from the replies and the speed seen so far.

    None until each agent has had a turn on average, since the first replies to end are the short.
    """
    config, spent = state.config, state.spent
    pace = _assumed_pace(config, state.model) if state.model and not state.other_models else None
    is_early = spent.turns < config.agents or state.raced < LEAST_SECONDS_TO_REVISE
    if not pace or is_early or not spent.output_tokens:
        return None
    pace = replace(
        pace,
        turn=spent.output_tokens / spent.turns,
        read=(spent.input_tokens - spent.cached_tokens) / spent.output_tokens,
    )
    expected = pace.seconds(config.agents, spent.output_tokens / config.agents)
    return _forecast(config, replace(pace, slowdown=state.raced / expected))


@dataclass(frozen=True)
class _Pace:
    speed: Speed
    context: int
    team_size: int
    turn: float
    """The tokens in a reply."""
    read: float = READ_PER_WRITTEN
    slowdown: float = 1
    """How many times longer the run has taken so far than the model's speed explains."""

    def depth(self, tokens: float) -> float:
        """The mean length of a transcript. It starts again when the context fills."""
        return min(self.context, 2 * BRIEF_TOKENS + tokens * (1 + self.read)) / 2

    def seconds(self, agents: int, tokens: float) -> float:
        speed, depth = self.speed, self.depth(tokens)
        between_swaps = min(self.turn, longest_slice(self.team_size, self.team_size * tokens / 2))
        a_token = speed.per_output_token(agents, depth) + self.read * speed.per_prompt_token
        a_token += speed.swap(agents, depth) / between_swaps
        return agents * tokens * a_token * self.slowdown

    def tokens(self, agents: int, seconds: float) -> float:
        tokens = 1.0
        for _ in range(30):  # More tokens mean deeper caches and so fewer tokens; this settles.
            tokens *= seconds / self.seconds(agents, tokens)
        return tokens


def _assumed_pace(config: RunConfig, model: ModelInfo) -> _Pace | None:
    turn = model.turn_tokens or (CONSTRAINED_TURN_TOKENS if model.constrained else MEAN_REPLY)
    size = min(group.size for group in config.groups)
    return _Pace(model.speed, model.context, size, turn) if model.speed else None


def _forecast(config: RunConfig, pace: _Pace) -> Forecast:
    agents, specs, turn = config.agents, config.specs, pace.turn
    in_time = pace.tokens(agents, config.seconds) if config.seconds else math.inf
    allowed = [min(in_time, _allowance(spec, config, pace)) for spec in specs]
    tokens = statistics.fmean(allowed, [spec.size for spec in specs])
    by_turns = any(s.turns and s.turns * turn <= n for s, n in zip(specs, allowed, strict=True))
    return Forecast(
        seconds=pace.seconds(agents, tokens),
        tokens=tokens,
        turn_tokens=round(turn) if by_turns else None,
        proposal=None,
        seconds_to_pay_off=pace.seconds(agents, TEAMS_PAY_OFF),
    )


def _allowance(spec: TeamSpec, config: RunConfig, pace: _Pace) -> float:
    limits: list[float] = [spec.tokens or math.inf, (spec.turns or math.inf) * pace.turn]
    prices = config.prices
    if spec.dollars and (price := prices.output + pace.read * prices.input):
        rereading = prices.cached * pace.depth(spec.dollars * 1e6 / price) / pace.turn
        limits.append(spec.dollars * 1e6 / (price + rereading))
    return min(*limits, 1e12)


def _propose(pace: _Pace, agents: int, seconds: float) -> Proposal:
    """The most agents that each get enough, in the paper's team sizes. Failing that, solos."""
    enough = (n for n in range(agents, 1, -1) if pace.tokens(n, seconds) >= TEAMS_PAY_OFF)
    count = next(enough, 0)
    size = guided_size(count) if count else 1
    teams = count // size or min(agents, pace.speed.places)
    return Proposal(teams, size, pace.tokens(teams * size, seconds))
