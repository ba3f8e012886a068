"""What each way of serving is given, and what it reports."""

import random
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.frozen import Frozen
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.settings import Sampling

SAMPLING = Sampling(temperature=1, top_p=0.95, top_k=20, min_p=0)

_ORDINARY_TOKENS = range(1000, 20_000)


class Workload(Frozen):
    """Every agent is ready at the start, and asks again `pause` seconds after each reply."""

    name: str
    agents: int
    loaded: int
    team_size: int
    prefix: int
    turns: int
    tokens_in: int
    tokens_out: int
    pause: float = 0

    @property
    def length(self) -> int:
        """Of a finished transcript."""
        return self.prefix + self.turns * (self.tokens_in + self.tokens_out)

    @property
    def prompt_tokens(self) -> int:
        """Those that must be computed."""
        return self.prefix + self.agents * self.turns * self.tokens_in

    @property
    def output_tokens(self) -> int:
        return self.agents * self.turns * self.tokens_out

    def shared_tokens(self) -> list[int]:
        return random.Random("prefix").choices(_ORDINARY_TOKENS, k=self.prefix)

    def input_tokens(self, agent: int, turn: int) -> list[int]:
        return random.Random(f"{agent} {turn}").choices(_ORDINARY_TOKENS, k=self.tokens_in)


_DEFAULT = Workload(
    name="default",
    agents=32,
    loaded=8,
    team_size=4,
    prefix=2000,
    turns=3,
    tokens_in=100,
    tokens_out=64,
)
_LONG = {"agents": 6, "loaded": 4, "team_size": 3, "turns": 2, "tokens_out": 1000, "pause": 2}
WORKLOADS = {"default": _DEFAULT, "long": _DEFAULT.model_copy(update={"name": "long", **_LONG})}


@dataclass(frozen=True)
class Trial:
    """All get the same model, threads, layers on the GPU and cache memory."""

    model: Path
    plan: Plan
    workload: Workload
    rewinds: bool
    """False for a model with recurrent layers."""


class Timing(Frozen):
    """Without the time that the model takes to load."""

    seconds: float
    prompt_tokens: int
    """Those that were computed."""
    output_tokens: int
    flags: str = ""
