"""What each way of serving is given, and what it reports."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.config.value_types import Sampling
from teamrace.engine.frozen import Frozen
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.turn_shape import MEAN_REPLY, READ_PER_WRITTEN, reply_spread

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
    spread: tuple[float, ...] = (1,)
    """The lengths of replies, as shares of `tokens_out`. Agents take them in turn."""
    pause: float = 0
    history: int = 0
    """The tokens that each agent reads before the timing starts, to be in the middle of a run."""
    cached_agents: int | None = None
    """How many finished transcripts the host cache holds. With None, it takes what is free."""

    @property
    def start(self) -> int:
        """The length of a transcript when the timing starts. A history gets one token in reply."""
        return self.prefix + self.history + bool(self.history)

    @property
    def length(self) -> int:
        """Of the longest finished transcript."""
        return max(map(self.length_of, range(len(self.spread))))

    @property
    def prompt_tokens(self) -> int:
        """Those that must be computed while it is timed."""
        prefix = 0 if self.history else self.prefix
        return prefix + self.agents * self.turns * self.tokens_in

    @property
    def output_tokens(self) -> int:
        turns = itertools.product(range(self.agents), range(self.turns))
        return sum(itertools.starmap(self.reply_length, turns))

    def reply_length(self, agent: int, turn: int) -> int:
        """An agent's long reply is followed by a shorter one."""
        kinds = len(self.spread)
        return max(1, round(self.tokens_out * self.spread[(agent + turn * (kinds // 2)) % kinds]))

    def length_of(self, agent: int) -> int:
        replies = sum(self.reply_length(agent, turn) for turn in range(self.turns))
        return self.start + self.turns * self.tokens_in + replies

    def filler(self, seed: int, count: int) -> list[int]:
        return random.Random(seed).choices(_ORDINARY_TOKENS, k=count)

    def shared_tokens(self) -> list[int]:
        return random.Random("prefix").choices(_ORDINARY_TOKENS, k=self.prefix)

    def input_tokens(self, agent: int, turn: int) -> list[int]:
        return random.Random(f"{agent} {turn}").choices(_ORDINARY_TOKENS, k=self.tokens_in)

    def history_tokens(self, agent: int) -> list[int]:
        return random.Random(f"{agent} before").choices(_ORDINARY_TOKENS, k=self.history)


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
# Two turns from the middle of a night on the 27B, with every length and pause divided by four.
_NIGHT = Workload(
    name="night",
    agents=60,
    loaded=3,
    team_size=6,
    prefix=512,
    history=2560,
    turns=2,
    tokens_in=round(READ_PER_WRITTEN * MEAN_REPLY / 4),
    tokens_out=MEAN_REPLY // 4,
    spread=reply_spread(6),
    pause=0.75,
    cached_agents=12,
)
WORKLOADS = {
    "default": _DEFAULT,
    "long": _DEFAULT.model_copy(update={"name": "long", **_LONG}),
    "night": _NIGHT,
}


@dataclass(frozen=True)
class Trial:
    """All get the same model, threads, layers on the GPU and cache memory."""

    model: Path
    plan: Plan
    workload: Workload
    rewinds: bool
    """False for a model with recurrent layers."""

    @property
    def host_bytes(self) -> int:
        """All the host memory that waiting agents' cache may take."""
        return self.plan.host_cap + self.plan.fetch_cap


class Timing(Frozen):
    """Without the time that the model takes to load."""

    seconds: float
    prompt_tokens: int
    """Those that were computed."""
    output_tokens: int
    flags: str = ""
