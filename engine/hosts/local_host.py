"""One machine's models and sandboxes, on which teams race."""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from teamrace.engine.agents.built_in_kind import BuiltInKind
from teamrace.engine.agents.copies import Copies, CopyRequest
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.event_base import team_folder
from teamrace.engine.harnesses.outside_kind import OutsideKind
from teamrace.engine.harnesses.programs import program_of
from teamrace.engine.harnesses.requirements import require_harnesses
from teamrace.engine.models.protocol import Brief, Model, ModelInfo, Reply, Request, reply_once
from teamrace.engine.record import events
from teamrace.engine.scoring.judge import Judge
from teamrace.engine.teams.pause import TeamControl
from teamrace.engine.teams.team import Team
from teamrace.engine.teams.team_resources import TeamResources
from teamrace.engine.teams.team_store import TeamLocation, TeamStore
from teamrace.engine.threads import in_thread
from teamrace.tasks.preparing.ready_task import ReadyTask
from teamrace.verifiers.sandbox.machine_pool import Pool
from teamrace.verifiers.sandbox.resources import allow_many_files, cpu_count, ram_free

OpenModel = Callable[[RunConfig, events.Emit, events.Show], AbstractAsyncContextManager[Model]]


class LocalHost:
    def __init__(
        self,
        config: RunConfig,
        facts: events.TaskFacts,
        folder: Path,
        location: TeamLocation,
        sharers: int = 1,
    ) -> None:
        """`folder` holds every team's files. `sharers` is how many hosts this machine has."""
        self.infos: dict[str, ModelInfo] = {}
        self._config = config
        self._facts = facts
        self._folder = folder
        self._location = location
        self._sharers = sharers
        allow_many_files()
        self.pool = Pool()
        self._models: dict[str, Model] = {}
        self._resources: dict[str, TeamResources] = {}
        self._copies = Copies()

    @contextlib.asynccontextmanager
    async def opened(
        self, open_model: OpenModel, emit: events.Emit, show: events.Show
    ) -> AsyncIterator["LocalHost"]:
        async def emit_aside(event: events.AnyEvent) -> None:
            """An outage of one arm's server must not stop the clock for the others."""
            if not isinstance(event, events.Paused | events.Continued):
                await emit(event)

        if not all(spec.is_built_in for spec in self._config.specs):
            for warning in await in_thread(lambda: require_harnesses(self._config)):
                await emit(events.Notice(text=warning))
        async with contextlib.AsyncExitStack() as stack:
            for key, config in self._config.by_model().items():
                opening = open_model(config, emit_aside if key else emit, show)
                self._models[key] = await stack.enter_async_context(opening)
                self.infos[key] = self._models[key].info
            stack.callback(self._copies.close)
            self.pool.cores, self.pool.memory = self._left_by_models()
            yield self

    def _left_by_models(self) -> tuple[int, int]:
        """The cores and memory for commands. A local model needs a core, or on the CPU, half."""
        devices, cores = {info.device for info in self.infos.values()}, cpu_count()
        kept = cores // 2 if any("CPU" in each for each in devices) else int("GPU" in devices)
        return max(1, (cores - kept) // self._sharers), int(0.8 * ram_free()) // self._sharers

    async def set_task(self, ready: ReadyTask, facts: events.TaskFacts | None = None) -> Judge:
        """For the teams that start from now on. `facts` are new after a change of scorer."""
        config, facts = self._config, facts or self._facts
        self.pool.timing_cpus = ready.timing_cpus
        for model in self._models.values():
            shares_device = model.info.device != "GPU" or ready.task.manifest.gpu
            if shares_device and model.info.device != "server":
                self.pool.holds.add(model.hold)
            elif shares_device and facts.baseline.timed:  # A server cannot pause, and says so.
                async with model.hold():
                    pass
        sandbox = await in_thread(lambda: ready.sandbox([self._folder], self.pool))
        judge = await in_thread(lambda: Judge.of(ready, sandbox, facts.baseline, len(config.specs)))
        self._resources = {
            key: TeamResources(ready, model, sandbox, judge, config.prices, config.seed)
            for key, model in self._models.items()
        }
        return judge

    async def ask_model(self, brief: Brief, request: Request) -> Reply:
        return await reply_once(self._models[""], brief, request)

    async def ask_copy(self, team: int, request: CopyRequest) -> Reply:
        model = self._models[self._config.specs[team - 1].own_model]
        return await self._copies.reply(model, request)

    def new_team(self, number: int, store: TeamStore, control: TeamControl) -> Team:
        resources = self._resources[control.spec.own_model]
        folder = self._folder / team_folder(number)
        kind = BuiltInKind() if control.spec.is_built_in else OutsideKind(program_of(control.spec))
        return Team(number, folder, resources, store, control, self._location, kind)
