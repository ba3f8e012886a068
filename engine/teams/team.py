"""A team: its agents, their folders, one forum. It knows nothing of other teams."""

import asyncio
import logging
import time
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.models.protocol import Brief, RequestFailedError, Speaker
from teamrace.engine.record import events
from teamrace.engine.task_groups import background
from teamrace.engine.teams.budget import Budget
from teamrace.engine.teams.forum import Forum
from teamrace.engine.teams.given import given_to
from teamrace.engine.teams.jobs import LOST, Jobs, output_file
from teamrace.engine.teams.machine_use import MachineUse
from teamrace.engine.teams.member import MemberKind, Workspace
from teamrace.engine.teams.pause import PauseGate, TeamControl
from teamrace.engine.teams.submissions import Submissions
from teamrace.engine.teams.team_resources import TeamResources
from teamrace.engine.teams.team_store import AgentPast, TeamLocation, TeamPast, TeamStore
from teamrace.verifiers.common.errors import UserError, is_disk_full
from teamrace.verifiers.common.text import storable
from teamrace.verifiers.sandbox.accounts import OWNER, Owner

MAX_CRASHES, FORGIVEN_AFTER_TURNS = 5, 5
FIRST_BACK_OFF = 0.5

_logger = logging.getLogger(__name__)


class Team:
    """One team. It starts from what its store holds, so resuming is no special case."""

    _past: TeamPast
    _brief: Brief
    _forum: Forum
    _submissions: Submissions

    def __init__(
        self,
        number: int,
        folder: Path,
        resources: TeamResources,
        store: TeamStore,
        control: TeamControl,
        location: TeamLocation,
        kind: MemberKind,
    ) -> None:
        self._number = number
        self._folder = folder
        self._resources = resources
        self._location = location
        self._store = store
        self._kind = kind
        self._gate = PauseGate(control)
        self._agents = asyncio.TaskGroup()
        self._running: asyncio.Task[object] | None = None
        self._at_work: set[int] = set()
        self._last_jobs: dict[int, int] = {}
        self._has_started = asyncio.Event()

    async def run(self) -> None:
        self._running = asyncio.current_task()
        past = self._past = await self._store.past()
        self._last_jobs = dict(past.last_jobs)
        self._brief = past.brief or await self._begin_round()
        self._forum = Forum(
            self._number, self._store, past, managed=self._gate.control.spec.manager
        )
        self._submissions = Submissions(self._number, self._resources.judge, self._store, past)
        await self._record_location(past)
        use = MachineUse(self._number, self._resources.sandbox.pool, self._store)
        async with background(use.follow()), self._agents:
            for member in past.at_work:
                self._set_to_work(member)
            self._has_started.set()
        await use.record()

    def direct(self, control: TeamControl, at_work: list[int]) -> None:
        """`at_work` can gain agents, since more budget brings back those that had none left."""
        self._gate.change(control)
        # A team that is being cancelled can take on no more work.
        if self._at_work and self._running and not self._running.cancelling():
            for member in set(at_work) - self._at_work:
                self._set_to_work(member)

    async def hint(self, title: str, body: str, to: int | None) -> None:
        await self._has_started.wait()
        await self._forum.post(None, title, body, None, to=to)

    async def _begin_round(self) -> Brief:
        """The last round's folders are put aside first, so that a kill cannot leave them in use."""
        if (agents := self._folder / "agents").exists() and self._past.round.number > 1:
            agents.rename(agents.with_name(f"agents-before-{self._past.round.number}"))
        given = await given_to(self._number, self._past, self._store)
        brief = self._kind.brief(self._resources, self._gate.control.spec, given)
        await self._store.emit(events.TeamStarted(team=self._number, brief=brief))
        return brief

    async def _record_location(self, past: TeamPast) -> None:
        if (
            past.location.disk != self._location.disk
            and (agents := self._folder / "agents").exists()
        ):
            # These folders are from an earlier stay on this machine, and are out of date.
            agents.rename(agents.with_name(f"agents-before-{time.time_ns()}"))
        if past.location != self._location:
            await self._store.emit(events.TeamPlaced(team=self._number, **dict(self._location)))

    async def _workspace(self, speaker: Speaker, past: AgentPast, jobs: Jobs) -> Workspace:
        """An agent whose folder is gone gets a new one, with its last submission, and is told."""
        path = self._folder / "agents" / str(speaker.agent)
        if not path.is_dir():
            if past.spent.turns > past.turns_before:
                text = prompts.render("moved", has_answer=bool(past.last_answer))
                await self._correct(speaker.agent, past, text)
            given = await given_to(self._number, self._past, self._store)
            answer = await self._store.fetch(past.last_answer) if past.last_answer else given.answer
            await self._resources.furnish(path, answer, given.files)
        if lost := [job for job in past.unended_jobs if job not in jobs.all]:
            text = prompts.render("lost_jobs", files={job: output_file(job) for job in lost})
            ends = (
                events.JobEnded(team=self._number, agent=speaker.agent, id=job, ending=LOST)
                for job in lost
            )
            await self._correct(speaker.agent, past, text, *ends)
        sandbox, shared = self._resources.sandbox, (self._forum, self._submissions, self._store)
        return Workspace(speaker, sandbox.files_of(path), sandbox, *shared, jobs, self._gate)

    async def _correct(
        self, member: int, past: AgentPast, text: str, *also: events.AnyEvent
    ) -> None:
        message = events.Message(team=self._number, agent=member, kind="correction", text=text)
        await self._store.emit(*also, message)
        past.events.append(message)

    def _set_to_work(self, member: int) -> None:
        self._at_work.add(member)
        self._agents.create_task(self._work_with_jobs(member))

    async def _work_with_jobs(self, member: int) -> None:
        speaker = Speaker(team=self._number, agent=member, team_size=self._gate.control.spec.size)
        OWNER.set(Owner(self._number, member, speaker.team_size))
        jobs = Jobs(speaker, self._resources.sandbox, self._store, self._last_jobs.get(member, 0))
        try:
            await self._keep_working(speaker, jobs)
        finally:
            self._at_work.discard(member)  # More budget may bring it back while its jobs end.
            self._last_jobs[member] = max(jobs.all, default=self._last_jobs.get(member, 0))
            await jobs.end_all()

    async def _keep_working(self, speaker: Speaker, jobs: Jobs) -> None:
        """An agent that crashes starts again from the log, ever more slowly, until it is lost."""
        member = speaker.agent
        agent = self._kind.new_member(self._resources, self._brief)
        crashes = turns_at_crash = 0
        while True:
            past = await self._store.agent_past(member)
            spec = self._gate.control.spec
            prices = spec.prices or self._resources.prices
            budget = Budget(spec, prices, past.spent.model_copy(), past.turns_before)
            try:
                workspace = await self._workspace(speaker, past, jobs)
                await agent.work(workspace, budget, past.events, afresh=crashes > 1)
                return
            except UserError:
                raise
            except Exception as error:
                if is_disk_full(error):
                    await self._store.wait_for_room()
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
        await self._store.emit(crash)
