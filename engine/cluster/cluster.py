"""Keep an actor on every node or GPU, and each team on one of them."""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from teamrace.engine.agents.copies import CopyRequest
from teamrace.engine.cluster.connection import connected
from teamrace.engine.cluster.node import Node, Setup
from teamrace.engine.cluster.node_client import NodeClient, NodeLostError
from teamrace.engine.cluster.remote_team import RemoteTeam
from teamrace.engine.cluster.task_bundle import TaskBundle, pack
from teamrace.engine.models.protocol import Brief, ModelInfo, Reply, Request, RequestFailedError
from teamrace.engine.record import events
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.task_groups import background, first_error
from teamrace.engine.teams.pause import TeamControl
from teamrace.engine.teams.team_store import TeamStore
from teamrace.engine.threads import in_thread
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.common.api_key import api_key
from teamrace.verifiers.common.errors import UserError

LOOK_SECONDS = 1
MOST_CRASHES = 3
"""After its actor has crashed this often, a node gets no more teams."""

_NO_NODE = "No node is left. The run waits for one."
_POLL_SECONDS = 0.1
_HEAD_SECONDS = 30
"""After twice as long without its head, Ray ends this process with no word in the log."""
_SPACING_SECONDS, _SPREAD_SECONDS = 0.03, 3
"""The gap between two teams' starts, and the most for all. Teams in step would queue each turn."""


@dataclass(frozen=True)
class NodeDevice:
    """A node, or one of its GPUs."""

    node_id: str
    label: str
    gpus: int
    """How many the whole node has. With none, this stands for the node itself."""


class Cluster:
    def __init__(self, state: RunState, folder: Path, emit: events.Emit, show: events.Show) -> None:
        self.infos: dict[str, ModelInfo] = {}
        self._state = state
        self._folder = folder
        self._emit = emit
        self._show = show
        self._bundle: TaskBundle | None = None
        self._managed: set[NodeDevice] = set()
        self._starting: set[NodeDevice] = set()
        self._seen: set[NodeDevice] = set()
        self._ready: list[NodeClient] = []
        self._crashes = Counter[NodeDevice]()
        self._refusal: UserError | None = None
        self._assignment_ids = itertools.count(1)
        self._one_at_a_time = asyncio.Lock()
        self._has_looked = False

    async def set_task(self, ready: ReadyTask, facts: events.TaskFacts) -> Judge:
        """Return once every node that is there has it, so that teams are spread evenly."""
        self._bundle = bundle = await in_thread(lambda: pack(ready, facts))
        for client in list(self._ready):
            with contextlib.suppress(NodeLostError):
                await client.ask("set_task", bundle)
        while self._starting or not self._has_looked:
            await asyncio.sleep(_POLL_SECONDS)
        if not self.infos:
            raise self._refusal or UserError(
                "No node of the cluster can take a team.", "Start a worker that has CPUs."
            )
        teams = len(self._state.teams)
        return Judge.of(ready, ready.sandbox([self._folder]), facts.baseline, teams)

    async def ask_model(self, brief: Brief, request: Request) -> Reply:
        """Raises NodeLostError if no node can answer."""
        if not self._ready:
            raise NodeLostError(_NO_NODE)
        reply: Reply = await self._ready[0].ask("ask_model", brief, request)
        return reply

    async def ask_copy(self, team: int, request: CopyRequest) -> Reply:
        node = self._state.teams[team - 1].node
        if not (client := max(self._ready, key=lambda each: each.label == node, default=None)):
            raise RequestFailedError(_NO_NODE)
        try:
            reply: Reply = await client.ask("ask_copy", team, request)
        except NodeLostError as error:
            raise RequestFailedError(str(error)) from None
        return reply

    def new_team(self, number: int, store: TeamStore, control: TeamControl) -> RemoteTeam:
        return RemoteTeam(number, control, lambda: self._assign(number, store))

    async def maintain(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                for device in await self._look():
                    if device not in self._managed and self._crashes[device] < MOST_CRASHES:
                        self._managed.add(device)
                        self._starting.add(device)
                        group.create_task(self._keep(device))
                self._has_looked = True
                await asyncio.sleep(LOOK_SECONDS)

    async def _look(self) -> list[NodeDevice]:
        try:
            return await asyncio.wait_for(in_thread(lambda: list(self._devices())), _HEAD_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The Ray head has not answered for {_HEAD_SECONDS} seconds.",
                "Start it again and resume, or resume with --ray off.",
            ) from None

    async def _assign(self, number: int, store: TeamStore) -> tuple[NodeClient, int]:
        """Choose the node that has the team's files, or else the one with the fewest agents."""
        async with self._one_at_a_time:
            await asyncio.sleep(min(_SPACING_SECONDS, _SPREAD_SECONDS / len(self._state.teams)))
        team, most = self._state.teams[number - 1], self._state.config.node_teams
        while not (free := [w for w in self._ready if not most or len(w.assignments) < most]):
            await asyncio.sleep(_POLL_SECONDS)
        has_files = team.spent.turns > 0
        client = min(free, key=lambda w: (has_files and w.location.disk != team.disk, w.agents))
        client.assignments[assignment := next(self._assignment_ids)] = store, team.spec.size
        return client, assignment

    def _devices(self) -> Iterator[NodeDevice]:
        """A local model goes only where GPUs are, if there are any."""
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        is_local = any(not each.server for each in self._state.config.by_model().values())
        needs_gpu = is_local and any(node["Resources"].get("GPU") for node in nodes)
        for node in nodes:
            label = f"{node['NodeManagerHostname'][:20]}-{node['NodeID'][:4]}"
            if needs_gpu:
                gpus = int(node["Resources"].get("GPU", 0))
                yield from (
                    NodeDevice(node["NodeID"], f"{label}/{n}", gpus) for n in range(1, gpus + 1)
                )
            elif node["Resources"].get("CPU"):
                yield NodeDevice(node["NodeID"], label, 0)

    async def _keep(self, device: NodeDevice) -> None:
        pinned = NodeAffinitySchedulingStrategy(device.node_id, soft=False)
        options = {"num_cpus": 0, "num_gpus": int(device.gpus > 0), "max_concurrency": 100_000}
        actor = ray.remote(Node).options(scheduling_strategy=pinned, **options).remote()
        client = NodeClient(device.label, actor, self._emit, self._show_from)
        is_here = device.node_id == ray.get_runtime_context().get_node_id()
        state = self._state
        setup = Setup(
            state.config,
            state.task,
            state.run_id,
            device.label,
            self._folder if is_here else None,
            device.gpus,
            api_key(),
        )
        try:
            await first_error(
                client.ask("serve", setup),
                client.relay(),
                self._admit(device, client),
            )
        except UserError as error:
            self._refusal, self._crashes[device] = error, MOST_CRASHES
            text = f"{error} It gets no team."
        except NodeLostError as error:
            self._crashes[device] += 1
            text = f"{device.label} was lost ({error}). Its teams go on elsewhere."
            fix = "Check that it has this teamrace, in the same Python."
            self._refusal = self._refusal or UserError(f"{device.label} cannot race: {error}.", fix)
        self._ready = [each for each in self._ready if each is not client]
        self._starting.discard(device)
        await in_thread(client.kill)  # When the run ends, Ray ends the actors itself.
        if client.infos or device not in self._seen:  # Ray lists a dead node as alive for a while.
            await self._emit(events.Notice(text=text))
        self._seen.add(device)
        if self.infos and not self._ready:
            if state.pauses.get("server") != _NO_NODE:
                await self._emit(events.Paused(cause="server", text=_NO_NODE))
        elif "server" in state.pauses:  # The lost node may be the one that paused it.
            await self._emit(events.Continued(cause="server"))
        self._managed.discard(device)

    async def _admit(self, device: NodeDevice, client: NodeClient) -> None:
        client.location, client.infos = await client.ask("ready")
        sent = None
        while not sent or sent is not self._bundle:
            sent = self._bundle
            await (client.ask("set_task", sent) if sent else asyncio.sleep(_POLL_SECONDS))
        self.infos = self.infos or client.infos
        self._ready.append(client)
        self._starting.discard(device)
        if self._state.status == "running":
            await self._emit(events.Notice(text=f"{device.label} has joined."))
            if len(self._ready) == 1 and "server" in self._state.pauses:
                await self._emit(events.Continued(cause="server"))

    def _show_from(self, client: NodeClient, live: events.Live) -> None:
        if isinstance(live, events.ModelStatus) and live.loading is None:
            client.status = live
            rate = sum(each.status.tokens_per_second for each in self._ready)
            loaded = [who for each in self._ready for who in each.status.loaded]
            live = events.ModelStatus(tokens_per_second=rate, loaded=loaded)
        self._show(live)


@contextlib.asynccontextmanager
async def open_cluster(
    state: RunState, folder: Path, emit: events.Emit, show: events.Show
) -> AsyncIterator[Cluster]:
    cluster = Cluster(state, folder, emit, show)
    async with connected(str(state.config.ray)), background(cluster.maintain()):
        yield cluster
