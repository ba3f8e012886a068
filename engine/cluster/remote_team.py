"""A stand-in for a team on a node. If the node is lost, the team starts again on another."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from teamrace.engine.cluster.node_client import NodeClient, NodeLostError
from teamrace.engine.teams.pause import TeamControl
from teamrace.verifiers.common.errors import UserError

_LEAVE_SECONDS, _SETTLE_SECONDS = 2, 1


class RemoteTeam:
    def __init__(
        self,
        number: int,
        control: TeamControl,
        assign: Callable[[], Awaitable[tuple[NodeClient, int]]],
    ) -> None:
        self._number = number
        self._control = control
        self._assign = assign
        self._assigned: tuple[NodeClient, int] | None = None

    async def run(self) -> None:
        while True:
            client, assignment = await self._assign()
            try:
                await client.ask("assign", assignment, self._number, self._control)
                self._assigned = client, assignment
                # The control may have changed while the team was being assigned.
                client.tell("direct", assignment, self._control, [])
                await client.ask("race", assignment)
                return
            except NodeLostError:
                pass
            finally:
                self._assigned = None
                client.unassign(assignment)
                with contextlib.suppress(NodeLostError, TimeoutError):
                    await asyncio.wait_for(client.ask("leave", assignment), _LEAVE_SECONDS)
            await asyncio.sleep(_SETTLE_SECONDS)

    def direct(self, control: TeamControl, at_work: list[int]) -> None:
        self._control = control
        if self._assigned:
            self._assigned[0].tell("direct", self._assigned[1], control, at_work)

    async def hint(self, title: str, body: str, to: int | None) -> None:
        with contextlib.suppress(NodeLostError):
            if self._assigned:
                await self._assigned[0].ask("hint", self._assigned[1], title, body, to)
                return
        raise UserError(f"Team {self._number} is waiting for a node.", "Try again later.")
