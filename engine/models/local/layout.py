"""A local model, checked and planned for one run, before anything is loaded."""

import functools
import tempfile
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from teamrace.engine.config import RunConfig
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.header import read_header, shards
from teamrace.engine.models.files.shape import Shape, shape_of
from teamrace.engine.models.local import wire
from teamrace.engine.models.local.model import LocalModel
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.planner import Wishes, make_plan, parked_bytes, smaller_plan
from teamrace.engine.models.local.speeds import remember_speed
from teamrace.engine.models.local.template import ChatTemplate
from teamrace.engine.models.protocol import TOO_SMALL, Model, ModelInfo, is_constrained
from teamrace.engine.models.speed import Speed
from teamrace.engine.record import events
from teamrace.engine.settings import Effort
from teamrace.engine.units import format_bytes
from teamrace.verifiers.errors import UserError


@dataclass(frozen=True)
class ModelFile:
    path: Path
    shape: Shape
    template: str


@dataclass(frozen=True)
class Layout:
    name: str
    shape: Shape
    plan: Plan
    config: RunConfig
    machine: Machine
    takes_effort: bool = True

    @property
    def constrained(self) -> bool:
        return is_constrained(self.config.tool_calls, self.shape.parameters)

    @property
    def disk_needed(self) -> int:
        parked = parked_bytes(self.shape, self.plan, self.config.agents)
        return max(0, parked - self.plan.host_cap)

    @property
    def warnings(self) -> list[str]:
        plan, found = self.plan, []
        if self.machine.gpus and not plan.all_on_gpu:
            found.append("The model does not fit on the GPU, so it will be several times slower.")
        if self.disk_needed > plan.disk_cap:
            found.append(
                f"Waiting agents can need {format_bytes(self.disk_needed)} of disk and may use "
                f"{format_bytes(plan.disk_cap)}, so long transcripts will be computed again."
            )
        if plan.context > self.shape.context:
            found.append(f"The model was trained for only {self.shape.context:,} tokens.")
        if self.config.reasoning_effort not in (None, "none") and not self.takes_effort:
            found.append("This model's template has no reasoning effort; use --thinking-tokens.")
        if is_constrained("auto", self.shape.parameters):
            found.append(TOO_SMALL)
        return found

    def describe(self, speed: Speed | None) -> ModelInfo:
        return ModelInfo(
            name=self.name,
            device=self.plan.device,
            context=self.plan.context,
            constrained=self.constrained,
            plan=self.plan.summary,
            warnings=self.warnings,
            alarm=str(problem) if (problem := self.machine.gpu_problem) else None,
            speed=speed,
        )


def read_model(path: Path) -> ModelFile:
    header = read_header(path)
    try:
        shape = shape_of(header)
        template = header.metadata["tokenizer.chat_template"]
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is not a chat model: it has no usable {error}.",
            "Use the GGUF of an instruction-tuned language model.",
        ) from None
    return ModelFile(shards(path)[0], shape, template)


def lay_out(name: str, model: ModelFile | Shape, config: RunConfig, machine: Machine) -> Layout:
    """A bare shape stands in for a file that is not here yet."""
    shape, takes_effort = model if isinstance(model, Shape) else model.shape, True
    if isinstance(model, ModelFile):
        takes_effort = ChatTemplate(model.template, effort=config.reasoning_effort).takes_effort
    wishes = Wishes(
        agents=config.agents,
        context=config.context,
        places=config.loaded,
        threads=config.threads,
        reserve_vram=config.reserve_vram,
        host_cache=config.host_cache,
        disk_cache=config.disk_cache,
    )
    return Layout(name, shape, make_plan(shape, machine, wishes), config, machine, takes_effort)


async def time_model(file: ModelFile, layout: Layout) -> None:
    """Load it for a moment, which measures and remembers its speed."""

    async def ignore(event: events.AnyEvent) -> None:
        pass

    async with open_local(file, layout, Path(tempfile.gettempdir()), ignore, lambda live: None):
        pass


def open_local(
    file: ModelFile, layout: Layout, parking_folder: Path, emit: events.Emit, show: events.Show
) -> AbstractAsyncContextManager[Model]:
    config = layout.config
    effort: Effort | None = config.reasoning_effort
    load = wire.Load(
        path=file.path,
        plan=layout.plan,
        template=file.template,
        parking_folder=parking_folder,
        effort="none" if layout.constrained or config.thinking_tokens == 0 else effort,
        thinking_tokens=config.thinking_tokens,
        sampling=config.sampling,
        constrained=layout.constrained,
    )

    def describe(plan: Plan, speed: Speed) -> ModelInfo:
        remember_speed(file.path, plan, layout.machine, speed)
        return replace(layout, plan=plan).describe(speed)

    smaller = functools.partial(smaller_plan, file.shape)
    return LocalModel(load, describe, smaller, emit, show).running()
