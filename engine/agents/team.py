"""A team: its agents, their folders, one forum. It knows nothing of other teams."""

import asyncio
import logging
import time
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.agents.agent import Agent
from teamrace.engine.agents.budget import Budget
from teamrace.engine.agents.forum import Forum
from teamrace.engine.agents.gate import Gate, Orders
from teamrace.engine.agents.ledger import AgentPast, Ledger, Place, TeamPast
from teamrace.engine.agents.room import Room
from teamrace.engine.agents.submissions import Submissions
from teamrace.engine.agents.tools import Toolbox
from teamrace.engine.agents.track import Track
from teamrace.engine.models.protocol import Brief, RequestFailedError, Speaker
from teamrace.engine.record import events
from teamrace.verifiers.errors import UserError, is_disk_full
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.text import storable

MAX_CRASHES, FORGIVEN_AFTER_TURNS = 5, 5
FIRST_BACK_OFF = 0.5

_logger = logging.getLogger(__name__)


class Team:
    """It starts from whatever its ledger holds, so a new team and a resumed one are the same."""

    _brief: Brief
    _forum: Forum
    _submissions: Submissions

    def __init__(
        self, number: int, folder: Path, track: Track, ledger: Ledger, orders: Orders, place: Place
    ) -> None:
        self._number = number
        self._folder = folder
        self._track = track
        self._place = place
        self._ledger = ledger
        self._gate = Gate(orders)
        self._agents = asyncio.TaskGroup()
        self._at_work: set[int] = set()
        self._is_seated = asyncio.Event()

    async def run(self) -> None:
        past = await self._ledger.past()
        self._brief = past.brief or self._track.brief(self._gate.orders.spec)
        self._forum = Forum(
            self._number, self._ledger, past, managed=self._gate.orders.spec.manager
        )
        self._submissions = Submissions(self._number, self._track.judge, self._ledger, past)
        if not past.brief:
            await self._ledger.emit(events.TeamStarted(team=self._number, brief=self._brief))
        await self._settle(past)
        async with self._agents:
            for member in past.at_work:
                self._set_to_work(member)
            self._is_seated.set()

    def direct(self, orders: Orders, at_work: list[int]) -> None:
        """`at_work` can gain agents, since more budget brings back those that had none left."""
        self._gate.change(orders)
        if self._at_work:
            for member in set(at_work) - self._at_work:
                self._set_to_work(member)

    async def hint(self, title: str, body: str) -> None:
        await self._is_seated.wait()
        await self._forum.post(None, title, body, None)

    async def _settle(self, past: TeamPast) -> None:
        if past.place.disk != self._place.disk and (agents := self._folder / "agents").exists():
            # From an earlier stay. The agents have moved on since, so these would mislead them.
            agents.rename(agents.with_name(f"agents-before-{time.time_ns()}"))
        if past.place != self._place:
            await self._ledger.emit(events.TeamPlaced(team=self._number, **dict(self._place)))

    async def _workspace(self, member: int, past: AgentPast) -> Folder:
        """An agent whose folder is gone gets a new one, with its last submission, and is told."""
        path = self._folder / "agents" / str(member)
        if not path.is_dir():
            if past.spent.turns:
                text = prompts.render("moved", has_answer=bool(past.last_answer))
                past.events.append(
                    events.Message(team=self._number, agent=member, kind="correction", text=text)
                )
                await self._ledger.emit(past.events[-1])
            await self._track.furnish(
                path, await self._ledger.fetch(past.last_answer) if past.last_answer else None
            )
        return Folder(path)

    def _set_to_work(self, member: int) -> None:
        self._at_work.add(member)
        working = self._agents.create_task(self._keep_working(member))
        working.add_done_callback(lambda _: self._at_work.discard(member))

    async def _keep_working(self, member: int) -> None:
        """An agent that crashes starts again from the log, ever more slowly, until it is lost."""
        room = Room.of(self._track.model.info.context, self._brief)
        crashes = turns_at_crash = 0
        while True:
            past = await self._ledger.agent_past(member)
            spec = self._gate.orders.spec
            budget = Budget(spec, spec.prices or self._track.prices, past.spent.model_copy())
            try:
                agent = self._agent(member, budget, room, await self._workspace(member, past))
                await agent.run(past.events, afresh=crashes > 1)
                return
            except UserError:
                raise
            except Exception as error:
                if is_disk_full(error):
                    await self._ledger.wait_for_room()
                    continue
                is_forgiven = budget.spent.turns - turns_at_crash >= FORGIVEN_AFTER_TURNS
                crashes, turns_at_crash = 1 if is_forgiven else crashes + 1, budget.spent.turns
                await self._report_crash(member, error, lost=crashes >= MAX_CRASHES)
            if crashes >= MAX_CRASHES:
                return
            await asyncio.sleep(FIRST_BACK_OFF * 2 ** (crashes - 1))

    async def _report_crash(self, member: int, error: Exception, *, lost: bool) -> None:
        reason = str(error)
        if not isinstance(error, RequestFailedError):
            _logger.error("Agent %d of team %d crashed", member, self._number, exc_info=error)
            reason = f"{type(error).__name__}: {error}"
        crash = events.AgentCrashed(
            team=self._number, agent=member, reason=storable(reason), lost=lost
        )
        await self._ledger.emit(crash)

    def _agent(self, member: int, budget: Budget, room: Room, folder: Folder) -> Agent:
        speaker = Speaker(team=self._number, agent=member, team_size=budget.spec.size)
        toolbox = Toolbox(
            speaker=speaker,
            names=[tool.name for tool in self._brief.tools],
            folder=folder,
            sandbox=self._track.sandbox,
            forum=self._forum,
            submissions=self._submissions,
            ledger=self._ledger,
        )
        return Agent(
            speaker=speaker,
            model=self._track.model,
            brief=self._brief,
            toolbox=toolbox,
            budget=budget,
            room=room,
            gate=self._gate,
            ledger=self._ledger,
            seed=self._track.seed,
        )
