"""The teams of a run: as a user writes them, as a comparison's arms, and as each is told."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator

from teamrace.engine.config.value_types import Amount, Count, Harness, Prices, Servers, Table
from teamrace.engine.units import counted
from teamrace.verifiers.common.toml_file import ONE_OR_MORE


class Arm(Table):
    """A kind of team. What it leaves unset comes from the run's own settings."""

    size: Count
    count: Count | None = None
    """The teams in each repeat of a comparison. By default, as many as its agents make."""
    instructions: str | None = None
    agent_turns: Count | None = None
    agent_tokens: Count | None = None
    manager: bool = False
    against_herding: bool = False
    notify: bool = False
    redirect: bool = False
    rounds: Count | None = None
    harness: Harness | None = None
    harness_command: str | None = None
    model: str | None = None
    server: Servers = []
    prices: Prices | None = None

    @property
    def own_model(self) -> str:
        """The name of this arm's model and servers. It is empty if it uses the run's."""
        return " ".join(filter(None, [self.model, *self.server]))


def _read_arm(value: Any) -> Any:
    """An arm may be text, as in `size=5,manager`."""
    if not isinstance(value, str):
        return value
    arm: dict[str, Any] = {}
    for part in filter(str.strip, value.split(",")):
        name, has_value, text = (word.strip() for word in part.partition("="))
        name = name.lower().replace("-", "_")
        table = arm.setdefault("prices", {}) if name in Prices.model_fields else arm
        table[name] = text if has_value else True
    return arm


Arms = Annotated[list[Annotated[Arm, BeforeValidator(_read_arm)]], ONE_OR_MORE]


class TeamGroup(Arm):
    """A `[[team]]` table."""

    count: Count = 1
    weight: Amount | None = None
    """For how many agents' dollars each team counts, if not for its own number."""

    @property
    def agents_worth(self) -> float:
        return self.size if self.weight is None else self.weight


class TeamSpec(Table):
    """All that one team is told of the run. The budgets are each agent's."""

    size: int
    instructions: str
    turns: int | None
    tokens: int | None
    dollars: float | None
    manager: bool = False
    against_herding: bool = False
    notify: bool = False
    redirect: bool = False
    rounds: int = 1
    harness: Harness = "builtin"
    harness_command: str = ""
    """If it is set, it takes the place of `harness`."""
    own_model: str = ""
    prices: Prices | None = None
    dollars_a_second: float = 0
    weight: float | None = None
    variant: str = ""
    """How it differs from a plain team of its size, in words."""

    @property
    def agents_worth(self) -> float:
        return self.weight or self.size

    @property
    def is_built_in(self) -> bool:
        return self.harness == "builtin" and not self.harness_command


def guided_size(agents: int) -> int:
    """The paper used teams of ten, and found 3 to 5 best on small budgets."""
    best = 10 if agents >= 50 else 5 if agents >= 15 else 4 if agents >= 8 else min(3, agents)
    return next(
        (size for size in (best, best - 1, best + 1) if size > 1 and agents % size == 0), best
    )


def split(agents: int, size: int) -> list[TeamGroup]:
    """All the agents, in teams of about that size."""
    teams = max(1, round(agents / size))
    small, larger = divmod(agents, teams)
    counts = {small + 1: larger, small: teams - larger}
    return [TeamGroup(size=each, count=count) for each, count in counts.items() if count]


def interleaved(arms: Sequence[Arm], agents: int, repeats: int) -> list[TeamGroup]:
    """Each arm is spread evenly over the team numbers, so that none starts or is served first."""
    placed = []
    for arm in arms:
        if not arm.count and agents % arm.size:
            raise ValueError(
                f"Teams of {arm.size} cannot make {agents} agents, so the budgets would differ"
            )
        if arm.count and not arm.own_model and arm.count * arm.size != agents:
            raise ValueError(f"An arm on the same model must have {agents} agents, like the others")
        count = arm.count or agents // arm.size
        weight = agents / count if arm.own_model else None
        team = TeamGroup(**dict(arm) | {"count": 1, "weight": weight})
        placed += [(Fraction(2 * n + 1, 2 * count), team) for n in range(count * repeats)]
    return [team for _, team in sorted(placed, key=lambda pair: pair[0])]


def variant_of(group: TeamGroup) -> str:
    found = {
        "manager": group.manager,
        "against herding": group.against_herding,
        group.harness_command or group.harness or "": bool(group.harness_command or group.harness),
        "notify": group.notify,
        "redirect": group.redirect,
        counted(group.rounds or 0, "round"): bool(group.rounds),
        group.model or "another server": bool(group.own_model),
        f'"{group.instructions}"': group.instructions is not None,
        f"{group.agent_turns} turns": bool(group.agent_turns),
        f"{group.agent_tokens} tokens": bool(group.agent_tokens),
    }
    return ", ".join(words for words, applies in found.items() if applies)
