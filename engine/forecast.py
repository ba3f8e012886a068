"""How long a run will take and how much each agent will write, from a measured speed."""

import math
import statistics
from dataclasses import dataclass

from teamrace.engine.config import RunConfig
from teamrace.engine.models.protocol import ModelInfo
from teamrace.engine.models.speed import Speed
from teamrace.engine.teams import TeamSpec, guided_size

TEAMS_PAY_OFF = 400_000
"""Output tokens for each agent. Below it, solo agents came out ahead (arXiv:2609.21032)."""

# What agents are assumed to do.
TURN_TOKENS, CONSTRAINED_TURN_TOKENS = 1000, 120
READ_PER_WRITTEN = 0.5
BRIEF_TOKENS = 500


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


def forecast(config: RunConfig, model: ModelInfo) -> Forecast | None:
    """Time in tools is left out: while one agent waits on them, others use the model."""
    if model.speed is None:
        return None
    pace, agents = _Pace(model.speed, model.context), config.agents
    turn = CONSTRAINED_TURN_TOKENS if model.constrained else TURN_TOKENS
    specs = config.specs
    in_time = pace.tokens(agents, config.seconds) if config.seconds else math.inf
    allowed = [min(in_time, _allowance(spec, config, pace, turn)) for spec in specs]
    tokens = statistics.fmean(allowed, [spec.size for spec in specs])
    seconds = pace.seconds(agents, tokens)
    by_turns = any(s.turns and s.turns * turn <= n for s, n in zip(specs, allowed, strict=True))
    too_little = tokens < TEAMS_PAY_OFF and any(spec.size > 1 for spec in specs)
    return Forecast(
        seconds=seconds,
        tokens=tokens,
        turn_tokens=turn if by_turns else None,
        proposal=_propose(pace, agents, seconds) if too_little else None,
        seconds_to_pay_off=pace.seconds(agents, TEAMS_PAY_OFF),
    )


@dataclass(frozen=True)
class _Pace:
    speed: Speed
    context: int

    def depth(self, tokens: float) -> float:
        """The mean length of a transcript. It starts again when the context fills."""
        return min(self.context, 2 * BRIEF_TOKENS + tokens * (1 + READ_PER_WRITTEN)) / 2

    def seconds(self, agents: int, tokens: float) -> float:
        writing = self.speed.per_output_token(agents, self.depth(tokens))
        return agents * tokens * (writing + READ_PER_WRITTEN * self.speed.per_prompt_token)

    def tokens(self, agents: int, seconds: float) -> float:
        tokens = 1.0
        for _ in range(30):  # More tokens mean deeper caches and so fewer tokens; this settles.
            tokens *= seconds / self.seconds(agents, tokens)
        return tokens


def _allowance(spec: TeamSpec, config: RunConfig, pace: _Pace, turn: int) -> float:
    limits: list[float] = [spec.tokens or math.inf, (spec.turns or math.inf) * turn]
    prices = config.prices
    if spec.dollars and (price := prices.output + READ_PER_WRITTEN * prices.input):
        rereading = prices.cached * pace.depth(spec.dollars * 1e6 / price) / turn
        limits.append(spec.dollars * 1e6 / (price + rereading))
    return min(*limits, 1e12)


def _propose(pace: _Pace, agents: int, seconds: float) -> Proposal:
    """The most agents that each get enough, in the paper's team sizes. Failing that, solos."""
    enough = (n for n in range(agents, 1, -1) if pace.tokens(n, seconds) >= TEAMS_PAY_OFF)
    count = next(enough, 0)
    size = guided_size(count) if count else 1
    teams = count // size or min(agents, pace.speed.places)
    return Proposal(teams, size, pace.tokens(teams * size, seconds))
