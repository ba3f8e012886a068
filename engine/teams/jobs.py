"""One member's background jobs. They draw on the machine's pool, and end with the member."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass

from teamrace.engine.models.protocol import Speaker
from teamrace.engine.record import events
from teamrace.engine.teams.team_store import TeamStore
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.limits import Limits
from teamrace.verifiers.sandbox.runner import STATE_FOLDER, Sandbox

MOST_RUNNING = 4
LAST_LINES_BYTES = 600
STOPPED, LOST = "was stopped", "was lost when the run stopped"

_TO_A_FILE = 'exec bash -c "$0" >"$1" 2>&1'


@dataclass
class Job:
    id: int
    command: str
    task: "asyncio.Task[None] | None" = None
    ending: str = ""
    is_announced: bool = False
    has_failed: bool = False
    last_lines: str = ""
    """The end of its output, once it has ended."""

    @property
    def output_file(self) -> str:
        return output_file(self.id)


def output_file(job: int) -> str:
    return f"{STATE_FOLDER}/job-{job}.txt"


def output_of(job: int, folder: Folder, max_bytes: int) -> str:
    """The end of what a job has printed."""
    try:
        tail = folder.tail(output_file(job), max_bytes)
    except FileToolError:
        return ""
    text = tail.decode(errors="replace").rstrip()
    if len(tail) < max_bytes:
        return text
    return f"[Earlier output is in {output_file(job)}.]\n{text}"


class Jobs:
    def __init__(self, speaker: Speaker, sandbox: Sandbox, store: TeamStore, last: int) -> None:
        self.all: dict[int, Job] = {}
        """Those that this engine has started."""
        self._team, self._agent = speaker.team, speaker.agent
        self._sandbox = sandbox
        self._store = store
        self._ids = itertools.count(last + 1)

    @property
    def running(self) -> list[Job]:
        return [job for job in self.all.values() if not job.ending]

    async def end_all(self) -> None:
        """No end is stored, so a member that comes back is told that these jobs were lost."""
        await _cancel(*self.all.values())

    async def start(self, command: str, folder: Folder, limits: Limits) -> Job:
        job = Job(next(self._ids), command)
        with contextlib.suppress(FileToolError):
            folder.write(job.output_file, b"")
        started = events.JobStarted(team=self._team, agent=self._agent, id=job.id, command=command)
        await self._store.emit(started)
        self.all[job.id] = job
        job.task = asyncio.create_task(self._run(job, folder, limits))
        return job

    async def stop(self, job: Job) -> None:
        if not job.ending:
            job.ending = STOPPED
            await _cancel(job)
            await self._store_ending(job)

    def newly_ended(self) -> list[Job]:
        """Each job is returned once."""
        ended = [job for job in self.all.values() if job.ending and not job.is_announced]
        for job in ended:
            job.is_announced = True
        return ended

    async def _run(self, job: Job, folder: Folder, limits: Limits) -> None:
        command = ["bash", "-c", _TO_A_FILE, job.command, job.output_file]
        try:
            result = await self._sandbox.for_job().run(command, folder.root, limits)
        except OSError as error:
            job.ending = f"could not be run: {error}"
            job.has_failed = True
        else:
            job.ending = result.ending
            job.has_failed = not result.ok
        job.last_lines = output_of(job.id, folder, LAST_LINES_BYTES)
        await self._store_ending(job)

    async def _store_ending(self, job: Job) -> None:
        ended = events.JobEnded(team=self._team, agent=self._agent, id=job.id, ending=job.ending)
        await self._store.emit(ended)


async def _cancel(*jobs: Job) -> None:
    if tasks := [job.task for job in jobs if job.task and job.task.cancel()]:
        await asyncio.wait(tasks)
