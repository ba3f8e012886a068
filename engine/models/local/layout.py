"""A local model, checked and planned for one run, before anything is loaded."""

import contextlib
import functools
import tempfile
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.config.value_types import Effort
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.header import read_header, shards
from teamrace.engine.models.files.presets import COMPACT, LARGEST
from teamrace.engine.models.files.shape import Shape, shape_of
from teamrace.engine.models.local import worker_messages
from teamrace.engine.models.local.local_model import LocalModel
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.local.planner import Wishes, make_plan, smaller_plan, stored_bytes
from teamrace.engine.models.local.sampling_defaults import SamplingDefaults
from teamrace.engine.models.local.speed_records import remember_speed
from teamrace.engine.models.local.template import ChatTemplate
from teamrace.engine.models.protocol import TOO_SMALL, Model, ModelInfo, is_constrained
from teamrace.engine.models.speed import Speed
from teamrace.engine.record import events
from teamrace.engine.units import GIB, format_bytes
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.verifiers.common.errors import UserError

TASK_VRAM = 3 * GIB
"""Left free for a task whose commands use the GPU, unless the user names an amount."""
CONTEXT_TO_THINK_HARD = 65_536
"""At its highest effort, the 27B's replies reach 16,000 tokens, which is half of 32,768."""
HARD_THINKING_TOKENS = 6000
"""A reply at that effort: the geometric mean of the 2,500 to 16,000 in a public log."""

_CACHE_COSTS = {
    "q8_0": "The cache is rounded to q8_0, which changes the model's choices very little.",
    "q4_0": "The cache is rounded to q4_0, which changes the model's choices noticeably.",
}


@dataclass(frozen=True)
class ModelFile:
    path: Path
    shape: Shape
    template: str
    sampling: SamplingDefaults = field(default_factory=SamplingDefaults)


@dataclass(frozen=True)
class Layout:
    name: str
    shape: Shape
    plan: Plan
    config: RunConfig
    machine: Machine
    takes_effort: bool = True
    effort: Effort | None = None
    """What the template is told: the user's choice, or else the one that suits the context."""
    template_warnings: tuple[str, ...] = ()
    thinks: bool = True

    @property
    def constrained(self) -> bool:
        return is_constrained(self.config.tool_calls, self.shape.parameters)

    @property
    def summary(self) -> str:
        parts = [self.plan.summary]
        if self.effort and self.effort != self.config.effort:
            parts.append(f"thinking at {self.effort} effort")
        if reserve := self.plan.gpu_layers and _reserve(self.config):
            parts.append(f"{format_bytes(reserve)} of GPU memory left free")
        return ", ".join(parts)

    @property
    def turn_tokens(self) -> int | None:
        """The length of reply to expect, if it is longer than the forecast's usual one."""
        thinks_hard = self.takes_effort and self.effort in (None, "high", "xhigh")
        if not thinks_hard or self.constrained or self.config.thinking_tokens == 0:
            return None
        return min(
            HARD_THINKING_TOKENS, (self.config.thinking_tokens or HARD_THINKING_TOKENS) + 500
        )

    @property
    def disk_needed(self) -> int:
        stored = stored_bytes(self.shape, self.plan, self.config.agents)
        return max(0, stored - self.plan.host_cap)

    @property
    def warnings(self) -> list[str]:
        plan = self.plan
        found = list(self.template_warnings)
        if self.machine.gpus and not plan.all_on_gpu:
            found.append("The model does not fit on the GPU, so it will be several times slower.")
        if self.disk_needed > plan.disk_cap:
            found.append(
                f"Waiting agents can need {format_bytes(self.disk_needed)} of disk and may use "
                f"{format_bytes(plan.disk_cap)}, so long transcripts will be computed again."
            )
        if plan.cache_type in _CACHE_COSTS:
            found.append(f"{_CACHE_COSTS[plan.cache_type]} --cache-type f16 keeps it exact.")
        if self.name == COMPACT.name:
            found.append(
                f"These {COMPACT.quantisation} weights are coarser than {LARGEST.quantisation}, "
                f"and let more agents run at once. --model {LARGEST.name} takes the finer ones."
            )
        if plan.context > self.shape.context:
            found.append(f"The model was trained for only {self.shape.context:,} tokens.")
        if self.config.effort not in (None, "none") and not self.takes_effort:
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
            parameters=self.shape.parameters,
            plan=self.summary,
            warnings=self.warnings,
            alarm=str(problem) if (problem := self.machine.gpu_problem) else None,
            speed=speed,
            turn_tokens=self.turn_tokens,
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
    return ModelFile(shards(path)[0], shape, template, SamplingDefaults.of(header.metadata))


def lay_out(name: str, model: ModelFile | Shape, config: RunConfig, machine: Machine) -> Layout:
    """A bare shape stands in for a file that is not here yet."""
    shape = model if isinstance(model, Shape) else model.shape
    if config.cache_type not in (None, "f16") and shape.head_size % 32:
        raise UserError(
            f"This model's cache cannot be stored as {config.cache_type}.", "Use --cache-type f16."
        )
    plan = make_plan(shape, machine, wishes_of(config, machine))
    effort = config.effort
    if isinstance(model, Shape):
        return Layout(name, shape, plan, config, machine, effort=effort)
    template = ChatTemplate(model.template, effort=effort)
    if template.takes_effort and not effort and plan.context < CONTEXT_TO_THINK_HARD:
        with contextlib.suppress(UserError):  # A template refuses a level that it lacks.
            ChatTemplate(model.template, effort="medium")
            effort = "medium"
    warnings = tuple(template.habits.warnings)
    return Layout(
        name, shape, plan, config, machine, template.takes_effort, effort, warnings, template.thinks
    )


def wishes_of(config: RunConfig, machine: Machine) -> Wishes:
    return Wishes(
        agents=config.agents,
        context=config.context,
        slots=config.loaded,
        threads=config.threads,
        reserve_vram=_reserve(config) if machine.gpus else 0,
        host_cache=config.host_cache,
        disk_cache=config.disk_cache,
        cache_type=config.cache_type,
        cache_layout=config.cache_layout,
        draft=config.draft == "auto",
    )


def _reserve(config: RunConfig) -> int:
    uses_gpu = config.gpu
    with contextlib.suppress(UserError):  # A cluster's node loads its model before it has the task.
        uses_gpu = uses_gpu or (not config.is_repository and choose_task(config).manifest.gpu)
    return config.reserve_vram or TASK_VRAM * uses_gpu


async def time_model(file: ModelFile, layout: Layout) -> None:
    """Load it for a moment, which measures and remembers its speed."""

    async def ignore(event: events.AnyEvent) -> None:
        pass

    async with open_local(file, layout, Path(tempfile.gettempdir()), ignore, lambda live: None):
        pass


def open_local(
    file: ModelFile, layout: Layout, spill_folder: Path, emit: events.Emit, show: events.Show
) -> AbstractAsyncContextManager[Model]:
    config = layout.config
    # Qwen's penalty on repeats, for when it does not think, would fight a grammar.
    thinks = layout.constrained or layout.thinks
    load = worker_messages.Load(
        path=file.path,
        plan=layout.plan,
        template=file.template,
        spill_folder=spill_folder,
        effort="none" if layout.constrained else layout.effort,
        thinking_tokens=config.thinking_tokens,
        sampling=file.sampling.under(config.sampling, thinks=thinks),
    )

    def describe(plan: Plan, speed: Speed) -> ModelInfo:
        remember_speed(file.path, plan, layout.machine, speed)
        return replace(layout, plan=plan).describe(speed)

    smaller = functools.partial(smaller_plan, file.shape)
    return LocalModel(load, describe, smaller, emit, show).running()
