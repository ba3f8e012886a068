"""Whose work is running, and how much of the machine each team has had."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass

MOST_LEAD = 30
"""A team that has been idle comes back at most this many seconds of CPU behind the others."""
SHORTEST_ROUND, LONGEST_ROUND = 0.25, 10
"""The bounds on a team's seconds of CPU in one round."""
ROUND_PER_TEAM = 0.1
"""A round is this much longer for each team that shares a core. If many teams took short turns,
all their commands would end late, and together."""


@dataclass(frozen=True)
class Owner:
    """Team 0 stands for the run itself."""

    team: int = 0
    agent: int = 0
    team_size: int = 1


OWNER: ContextVar[Owner | None] = ContextVar("owner", default=None)
"""A member sets this once. All that its task starts is then charged to its team."""


def current_owner() -> Owner:
    return OWNER.get() or Owner()


@dataclass
class Account:
    cpu: float = 0
    waited: float = 0
    """The seconds for which its work was ready, and had no core."""
    served: float = 0
    """CPU seconds for each member. The team with the least is served first."""
    members: int = 1


class Accounts(defaultdict[int, Account]):
    def __init__(self) -> None:
        super().__init__(Account)

    def charge(self, owner: Owner, seconds: float) -> None:
        self[owner.team].cpu += seconds
        self[owner.team].served += seconds / owner.team_size

    def wake(self, owner: Owner) -> None:
        account = self[owner.team]
        account.members = owner.team_size
        most = max(each.served for each in self.values())
        account.served = max(account.served, most - MOST_LEAD / owner.team_size)

    def rounds(self, cores: int) -> dict[int, int]:
        """How many whole rounds each team has had. A round gives every member the same CPU."""
        members = sum(account.members for account in self.values())
        seconds = min(LONGEST_ROUND, max(SHORTEST_ROUND, ROUND_PER_TEAM * len(self) / cores))
        all_teams = seconds * len(self)
        return {team: int(account.served * members / all_teams) for team, account in self.items()}


class FairSlots:
    """A semaphore that lets the least served team in first."""

    def __init__(self, count: int, accounts: Accounts) -> None:
        self._count = count
        self._accounts = accounts
        self._waiting: dict[asyncio.Future[None], Owner] = {}
        self._holders: dict[asyncio.Future[None], int] = {}

    @contextlib.asynccontextmanager
    async def taken(self, longest: float | None = None) -> AsyncIterator[None]:
        """After `longest` seconds the slot is free for another, though the block goes on."""
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self._waiting[turn] = current_owner()
        with contextlib.ExitStack() as stack:
            stack.callback(self._leave, turn)
            self._let_in()
            await turn
            if longest is not None:
                stack.callback(loop.call_later(longest, self._leave, turn).cancel)
            yield

    def _leave(self, turn: asyncio.Future[None]) -> None:
        self._waiting.pop(turn, None)
        self._holders.pop(turn, None)
        self._let_in()

    def _let_in(self) -> None:
        while len(self._holders) < self._count and self._waiting:
            turn = self._neediest()
            owner = self._waiting.pop(turn)
            if not turn.cancelled():
                self._holders[turn] = owner.team
                turn.set_result(None)

    def _neediest(self) -> asyncio.Future[None]:
        oldest: dict[int, asyncio.Future[None]] = {}
        for turn, owner in self._waiting.items():
            oldest.setdefault(owner.team, turn)
        holding = list(self._holders.values())
        team = min(oldest, key=lambda team: (holding.count(team), self._accounts[team].served))
        return oldest[team]
