"""The Ray actor on a node, or on one of its GPUs: a `LocalHost` that the engine directs."""

import asyncio
import functools
import hashlib
import os
import socket
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine.agents.copies import CopyRequest
from teamrace.engine.cluster.relayed_team_store import (
    NODE_ITSELF,
    Call,
    Outbox,
    Outcome,
    RelayedTeamStore,
)
from teamrace.engine.cluster.task_bundle import TaskBundle, unpack
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.hosts.local_host import LocalHost
from teamrace.engine.machine import hardware
from teamrace.engine.models.opening import open_model
from teamrace.engine.models.protocol import Brief, ModelInfo, Reply, Request
from teamrace.engine.record import events
from teamrace.engine.record.run_folder import RunFolder, make_private
from teamrace.engine.task_groups import innermost
from teamrace.engine.teams.pause import TeamControl
from teamrace.engine.teams.team import Team
from teamrace.engine.teams.team_store import TeamLocation
from teamrace.engine.threads import in_thread
from teamrace.verifiers.common import api_key
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.sandbox.availability import require_sandbox

_SHOW_SECONDS = 0.2


@dataclass(frozen=True)
class Setup:
    config: RunConfig
    facts: events.TaskFacts
    run_id: str
    label: str
    run_folder: Path | None
    """It is set only on the engine's own node, whose teams use the run's folder."""
    neighbours: int
    """How many actors share this node."""
    key: str


class Node:
    _host: LocalHost

    def __init__(self) -> None:
        self._outbox = Outbox()
        self._teams: dict[int, tuple[Team, asyncio.Task[None]]] = {}
        self._ready: asyncio.Queue[tuple[TeamLocation, dict[str, ModelInfo]]] = asyncio.Queue()

    async def serve(self, setup: Setup) -> None:
        """Hold the models until the actor is killed. Their processes then end by themselves."""
        os.environ[api_key.VARIABLE] = setup.key
        self._config = config = setup.config
        if config.sandbox:
            await require_sandbox()
        await in_thread(lambda: _obtain_models(config))
        # It goes in the runs folder, since no sandbox can read that.
        folder = setup.run_folder or runs_folder() / ".cluster" / setup.run_id
        make_private(folder)
        disk = (
            ""
            if setup.run_folder
            else hashlib.sha256(f"{socket.gethostname()} {folder}".encode()).hexdigest()[:12]
        )
        location = TeamLocation(node=setup.label, disk=disk)
        store = RelayedTeamStore(self._outbox, NODE_ITSELF)
        if setup.neighbours > 1:
            config = _with_a_share(config, setup.neighbours, folder)
        self._host = LocalHost(config, setup.facts, folder, location, max(1, setup.neighbours))
        async with self._host.opened(
            functools.partial(open_model, RunFolder(folder)), store.emit, store.show
        ):
            self._ready.put_nowait((location, self._host.infos))
            await asyncio.Future()

    async def ready(self) -> tuple[TeamLocation, dict[str, ModelInfo]]:
        return await self._ready.get()

    async def set_task(self, bundle: TaskBundle) -> None:
        await self._host.set_task(
            await in_thread(lambda: unpack(bundle, self._config)), bundle.facts
        )

    async def ask_model(self, brief: Brief, request: Request) -> Reply:
        return await self._host.ask_model(brief, request)

    async def ask_copy(self, team: int, request: CopyRequest) -> Reply:
        return await self._host.ask_copy(team, request)

    async def collect(self) -> tuple[list[Call], list[events.Live]]:
        return await self._outbox.collect(_SHOW_SECONDS)

    async def settle(self, outcomes: list[Outcome]) -> None:
        self._outbox.settle(outcomes)

    async def assign(self, assignment: int, number: int, control: TeamControl) -> None:
        team = self._host.new_team(number, RelayedTeamStore(self._outbox, assignment), control)
        self._teams[assignment] = team, asyncio.create_task(team.run())

    async def race(self, assignment: int) -> None:
        task = self._teams[assignment][1]
        await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()):
            raise innermost(error)  # Ray cannot pass a group on.

    async def direct(self, assignment: int, control: TeamControl, at_work: list[int]) -> None:
        if assignment in self._teams:
            self._teams[assignment][0].direct(control, at_work)

    async def hint(self, assignment: int, title: str, body: str, to: int | None) -> None:
        await self._teams[assignment][0].hint(title, body, to)

    async def leave(self, assignment: int) -> None:
        if assignment in self._teams:
            (task := self._teams.pop(assignment)[1]).cancel()
            await asyncio.wait([task])


def _with_a_share(config: RunConfig, neighbours: int, folder: Path) -> RunConfig:
    """Left alone, each model on a node would plan for all its cores, memory and disk."""
    shares = {
        "threads": max(1, hardware.cores() // neighbours),
        "host_cache": hardware.ram_free() // (2 * neighbours),
        "disk_cache": hardware.disk_free(folder) // (2 * neighbours),
    }
    unset = {name: share for name, share in shares.items() if getattr(config, name) is None}
    return config.model_copy(update=unset)


def _obtain_models(config: RunConfig) -> None:
    for each in config.by_model().values():
        if not each.server:
            from teamrace.engine.models.files.download import obtain_quietly

            obtain_quietly(str(each.model))
