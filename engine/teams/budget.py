"""What one agent may still spend."""

import sys
from dataclasses import dataclass, field

from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.config.value_types import Prices
from teamrace.engine.models.protocol import Usage
from teamrace.engine.record.events import BudgetKind
from teamrace.engine.record.state import Spent

_MILLION = 1_000_000


def cost(usage: Usage, prices: Prices) -> float:
    fresh = usage.input_tokens - usage.cached_tokens
    return (
        fresh * prices.input
        + usage.cached_tokens * prices.cached
        + usage.output_tokens * prices.output
    ) / _MILLION


@dataclass
class Budget:
    spec: TeamSpec
    prices: Prices
    spent: Spent = field(default_factory=Spent)
    turns_before: int = 0
    """How many of its turns were in earlier rounds."""

    @property
    def turns_in_round(self) -> int:
        return self.spent.turns - self.turns_before

    @property
    def on_last_turn(self) -> bool:
        return self.spent.turns + 1 == self.spec.turns

    def exhausted(self, most_input: int) -> BudgetKind | None:
        """The budget that rules out a turn whose prompt has at most `most_input` tokens."""
        if self.spec.turns and self.spent.turns >= self.spec.turns:
            return "turns"
        if self._tokens_left() < 1:
            return "tokens"
        return "dollars" if self._tokens_affordable(most_input) < 1 else None

    def most_output(self, most_input: int) -> int:
        return min(self._tokens_left(), self._tokens_affordable(most_input))

    def _tokens_left(self) -> int:
        return self.spec.tokens - self.spent.output_tokens if self.spec.tokens else sys.maxsize

    def _tokens_affordable(self, most_input: int) -> int:
        """Assume that nothing is cached: the budget must hold even then."""
        if self.spec.dollars is None:
            return sys.maxsize
        left = (self.spec.dollars - self.spent.dollars) * _MILLION
        left -= most_input * max(self.prices.input, self.prices.cached)
        if left < 0:
            return 0
        return (
            int(min(left / self.prices.output, sys.maxsize)) if self.prices.output else sys.maxsize
        )
