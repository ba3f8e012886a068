"""How the run pauses a team, steps it and changes its budget."""

import asyncio

from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.frozen import Frozen


class TeamControl(Frozen):
    """All that the run tells a team while it races."""

    spec: TeamSpec
    paused: bool = False
    steps: int = 0
    """Each rise lets every paused agent take one turn."""
    retakes: dict[int, int] = {}
    """By agent. Each rise has that agent take its last turn again."""


class PauseGate:
    """Holds each agent before its next turn while the run is paused."""

    def __init__(self, control: TeamControl) -> None:
        self.control = control
        self._steps_taken: dict[int, int] = dict.fromkeys(
            range(1, control.spec.size + 1), control.steps
        )
        self._retakes_begun = dict(control.retakes)
        self._changed = asyncio.Event()

    def change(self, control: TeamControl) -> None:
        self.control = control
        self._changed.set()
        self._changed = asyncio.Event()

    def is_open(self, agent: int) -> bool:
        has_a_step = self._steps_taken[agent] < self.control.steps
        return not self.control.paused or has_a_step or self.wants_retake(agent)

    def wants_retake(self, agent: int) -> bool:
        return self._retakes_begun.get(agent, 0) < self.control.retakes.get(agent, 0)

    def begin_retake(self, agent: int) -> None:
        """The gate stays open for that one turn."""
        self._retakes_begun[agent] = self.control.retakes[agent]
        self._steps_taken[agent] = self.control.steps - 1

    async def opened(self, agent: int) -> None:
        while not self.is_open(agent):
            await self._changed.wait()

    def go_through(self, agent: int) -> None:
        self._steps_taken[agent] = self.control.steps
