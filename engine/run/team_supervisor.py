"""The teams that are racing. It starts and directs them as the run's events demand."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection

from teamrace.engine.hosts.team_host import TeamHandle
from teamrace.engine.record import events
from teamrace.engine.record.state import RunState, TeamState
from teamrace.engine.run.log_team_store import at_work
from teamrace.engine.teams.pause import TeamControl
from teamrace.verifiers.common.errors import UserError

_POLL_SECONDS = 0.05
_CHANGE_CONTROL = ("paused", "continued", "stepped", "budget_changed", "team_stopped", "culled")


class TeamSupervisor:
    def __init__(self, state: RunState, new_team: Callable[[int, TeamControl], TeamHandle]) -> None:
        self._state = state
        self._new_team = new_team
        self._racing: dict[int, tuple[TeamHandle, asyncio.Task[None]]] = {}
        self._changed = asyncio.Event()
        self._held: Collection[int] = ()
        self._holding = asyncio.Lock()
        self._steps = 0
        self._retakes = defaultdict[int, Counter[int]](Counter)

    async def run(self) -> None:
        """Return once no team has anything left to do."""
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                teams = self._state.teams
                for team in teams:
                    if not (team.number in self._racing or team.number in self._held or team.done):
                        self._start(team, group)
                if not (self._racing or self._held or any(t.has_rounds_left for t in teams)):
                    return
                await self._changed.wait()

    def follow(self, state: RunState, event: events.AnyEvent) -> None:
        if event.type in _CHANGE_CONTROL:
            self._steps += isinstance(event, events.Stepped)
            for number, (team, task) in self._racing.items():
                if not (standing := state.teams[number - 1]).stopped:
                    team.direct(self._control(standing), at_work(standing))
                elif not task.cancelling():
                    task.cancel()
            self._changed.set()

    @property
    def racing(self) -> list[int]:
        return sorted(number for number in self._racing if number not in self._held)

    async def hint(self, team: int, title: str, body: str, to: int | None) -> None:
        if team not in self.racing:
            if team in self._held or self._state.teams[team - 1].has_rounds_left:
                raise UserError(f"Team {team} is waiting to start again.", "Try again when it has.")
            raise UserError(f"Team {team} is not racing.", "Give it more budget first.")
        await self._racing[team][0].hint(title, body, to)

    def retake(self, team: TeamState, agent: int) -> None:
        if team.number not in self._racing:
            raise UserError(f"Team {team.number} is not racing.", "Try again in a moment.")
        self._retakes[team.number][agent] += 1
        self._racing[team.number][0].direct(self._control(team), at_work(team))

    @contextlib.asynccontextmanager
    async def teams_stopped(self, numbers: Collection[int] | None = None) -> AsyncIterator[None]:
        """Stop these teams, or all, and start them anew after the block. One block runs at a time.

        In a paused run, each turn finishes first.
        """
        teams = self._state.teams

        def racing() -> list[int]:
            return [number for number in self._racing if number in self._held]

        async with self._holding:
            self._held = {team.number for team in teams} if numbers is None else set(numbers)
            try:
                while self._state.pauses and not all(_is_still(teams[n - 1]) for n in racing()):
                    await asyncio.sleep(_POLL_SECONDS)
                if tasks := [self._racing[number][1] for number in racing()]:
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)
                yield
            finally:
                self._held = ()
                self._changed.set()

    def _start(self, standing: TeamState, group: asyncio.TaskGroup) -> None:
        def ended(_: object) -> None:
            del self._racing[standing.number]
            if not (standing.done and self._racing):
                self._changed.set()

        team = self._new_team(standing.number, self._control(standing))
        task = group.create_task(team.run())
        task.add_done_callback(ended)
        self._racing[standing.number] = team, task

    def _control(self, team: TeamState) -> TeamControl:
        # Only a request can find that a server is back, so that pause holds none up.
        paused = bool(self._state.pauses.keys() - {"server"})
        retakes = dict(self._retakes[team.number])
        return TeamControl(spec=team.round_spec, paused=paused, steps=self._steps, retakes=retakes)


def _is_still(team: TeamState) -> bool:
    return team.stopped or all(agent.ended or agent.doing == "paused" for agent in team.agents)
