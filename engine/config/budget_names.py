"""The four budgets, and what each is called in each place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BudgetNames:
    label: str
    """Its name in a form."""
    example: str
    """An amount that one might add to it."""
    in_spec: str = ""
    """The field of `TeamSpec` that holds one agent's share. Time has none, as all share a clock."""
    in_spent: str = ""
    """The field of `Spent` that counts against that share."""


BUDGETS = {
    "time": BudgetNames("Time", "+30m"),
    "agent_turns": BudgetNames("Agent turns", "+10", "turns", "turns"),
    "agent_tokens": BudgetNames("Agent tokens", "+50000", "tokens", "output_tokens"),
    "dollars": BudgetNames("Dollars", "+2", "dollars", "dollars"),
}
"""By the name of its setting."""

SHARED_OUT = {setting: names for setting, names in BUDGETS.items() if names.in_spec}
"""Those of which each agent has a share."""
