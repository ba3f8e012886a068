"""A `TeamStore` that writes to the run's own log and folder."""

import asyncio
import threading
from pathlib import Path

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record import events
from teamrace.engine.record.kept_files import Contents, read_kept
from teamrace.engine.record.log import Query
from teamrace.engine.record.recorder import RETRY_SECONDS, Recorder
from teamrace.engine.record.results import answer_of
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import TeamState
from teamrace.engine.run.agent_record import read_record
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.teams.team_store import AgentPast, AgentRecord, Heading, TeamLocation, TeamPast


class LogTeamStore:
    def __init__(self, team: int, folder: RunFolder, recorder: Recorder, show: events.Show) -> None:
        self._team = recorder.state.teams[team - 1]
        self._run = folder
        self._folder = folder.team(team)
        self._recorder = recorder
        self._log = recorder.log
        self._show = show
        self._config: RunConfig | None = None
        self._seconds: float | None = None

    async def emit(self, *batch: events.AnyEvent) -> int:
        # A stopped team is being cancelled, and its budget may be another's by now.
        if self._team.stopped:
            await asyncio.Future()
        return await self._recorder.emit(*batch)

    def show(self, live: events.Live) -> None:
        self._show(live)

    async def past(self) -> TeamPast:
        team = self._team
        since = team.round.seq
        started = self._log.at(team.started_seq) if team.started_seq > since else None
        posts = self._log.fields(
            Query(team=team.number, types=["post"], after=since), "id", "title", "author_best", "to"
        )
        reads = self._log.fields(Query(team=team.number, types=["post_read"], after=since), "id")
        return TeamPast(
            round=team.round,
            brief=started.brief if isinstance(started, events.TeamStarted) else None,
            at_work=at_work(team),
            location=TeamLocation(node=team.node, disk=team.disk),
            posts=[
                Heading(seq=seq, agent=agent, id=number, title=title, author_best=best, to=to)
                for seq, agent, number, title, best, to in posts
            ],
            reads=[(agent, post) for _, agent, post in reads],
            last_submission=team.last_submission,
            board=self._recorder.state.board.for_team(team.number, team.round.submissions_before),
            last_jobs={number: agent.last_job for number, agent in enumerate(team.agents, 1)},
        )

    async def agent_past(self, agent: int) -> AgentPast:
        state = self._team.agents[agent - 1]
        query = Query(team=self._team.number, agent=agent, after=state.started_seq - 1)
        is_of_this_round = state.last_valid_id > self._team.round.submissions_before
        last = self._log.at(state.last_valid) if is_of_this_round else None
        return AgentPast(
            last_answer=last.file if isinstance(last, events.VerdictGiven) else None,
            spent=state.spent,
            turns_before=state.turns_before,
            events=self._log.find(query) if state.started_seq > self._team.round.seq else [],
            unended_jobs=state.jobs,
        )

    async def agent_record(self, agent: int) -> AgentRecord:
        return read_record(self._log, self._team.number, agent, self._team.round)

    async def time(self) -> tuple[float, float | None]:
        config = self._recorder.state.config
        if config is not self._config:  # Its time budget is slow to work out for many teams.
            self._config, self._seconds = config, config.seconds
        return (
            self._recorder.clock.read(),
            self._seconds and self._seconds * self._team.round.ends_at,
        )

    async def post(self, heading: Heading) -> events.Post:
        post = self._log.at(heading.seq)
        assert isinstance(post, events.Post)
        return post

    async def keep(self, file: str, data: bytes) -> None:
        def write(copy: Path) -> None:
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = copy.with_name(f".draft-{threading.get_ident()}")
            draft.unlink(missing_ok=True)
            draft.write_bytes(data)
            draft.chmod(0o444)
            draft.replace(copy)  # A teammate may be reading an equal copy.

        await asyncio.to_thread(write, self._folder / file)

    async def fetch(self, file: str) -> bytes:
        return await asyncio.to_thread((self._folder / file).read_bytes)

    async def answer_of(self, candidate: Candidate) -> bytes:
        return await asyncio.to_thread(answer_of, self._run, candidate)

    async def files_of(self, candidate: Candidate) -> Contents:
        return await asyncio.to_thread(read_kept, self._run.path, candidate.team, candidate.number)

    async def wait_for_room(self) -> None:
        self._recorder.pause_for_disk()
        await asyncio.sleep(RETRY_SECONDS)
        while "disk" in self._recorder.state.pauses:
            await asyncio.sleep(RETRY_SECONDS)


def at_work(team: TeamState) -> list[int]:
    return [number for number, agent in enumerate(team.agents, start=1) if not agent.ended]
