"""What the run in the setup form would be: its task, its agents, and whether the model fits."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.forecast import race_that_pays
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.machine_needs import require_disk, shortages
from teamrace.engine.models.files.presets import COMPACT, LARGEST, compact_pays
from teamrace.engine.models.local.layout import Layout, ModelFile, lay_out, read_model, wishes_of
from teamrace.engine.models.local.model_choice import model_source
from teamrace.engine.models.local.planner import stored_bytes
from teamrace.engine.models.local.speed_records import recall_speed
from teamrace.engine.models.protocol import TOO_SMALL, ModelInfo
from teamrace.engine.units import counted, format_bytes
from teamrace.tasks.definition.task import Repository, Task
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.loading.repository import working_files
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.toolchain import lacking
from teamrace.tui import wording
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten

Line = tuple[str, str]
_GAP = ("", "")
_TRIAL_TIME = "2m"
"""For a model that only tries out the machinery."""


@dataclass
class Outlook:
    text: Content
    unmeasured: tuple[ModelFile, Layout] | None = None
    """A model that is here, and whose speed is not known."""
    parameters: str | None = None
    """The task's, with their defaults."""
    suited: dict[str, str] | None = None
    """The teams and time that suit the model, as far as they differ from the usual."""


def outlook(config: RunConfig, machine: Machine | None) -> Outlook:
    lines: list[Line] = []
    ahead = Outlook(Content())
    try:
        task = choose_task(config)
        ahead.parameters = " ".join(f"{n}={p.default}" for n, p in task.manifest.params.items())
        lines += _race_lines(config, task)
        if config.server:
            ahead.suited = {}
            lines.append(("The server is checked when you start.", "$secondary"))
        elif machine is None:
            lines.append(("Looking at this machine…", "$secondary"))
        else:
            _add_model_lines(lines, ahead, config, machine)
    except UserError as error:
        lines.append((f"✗ {error}", "$error"))
    styled = (Content.styled(wording.harmless(text), style) for text, style in lines)
    ahead.text = Content("\n").join(styled)
    return ahead


def _race_lines(config: RunConfig, task: Task) -> Iterator[Line]:
    direction = "Higher" if task.manifest.goal == "max" else "Lower"
    known = f" The best known is {wording.score(task.best_known.score)}." if task.best_known else ""
    yield task.manifest.summary or task.name, "bold"
    if isinstance(task, Repository) and task.choice.lacks_score:
        yield "When you start, teamrace finds the tests and a benchmark.", "$secondary"
    elif isinstance(task, Repository) and task.choice.score:
        yield f"{direction} is better, unless a benchmark tool's unit says otherwise.", "$secondary"
    else:
        yield f"{direction} is better.{known}", "$secondary"
    if task.origin == "teamrace":
        yield shorten(" ".join(task.text.partition("\n\n")[0].split()), 300), "$secondary"
    if error := lacking(task):
        raise error
    yield _GAP
    agents = f"{counted(config.agents, 'agent')}: {wording.shape(config)}"
    yield f"{agents}, for {wording.budget(config)}", "bold"
    size = _repository_bytes(task.folder) if isinstance(task, Repository) else 0
    require_disk(config, size, runs_folder())
    for shortage in shortages(config, size, Baseline(), runs_folder()):
        yield f"⚠ {shortage}", "$warning"
    yield _GAP


def _add_model_lines(
    lines: list[Line], ahead: Outlook, config: RunConfig, machine: Machine
) -> None:
    source = model_source(config, machine)
    if not (path := source.locate()):
        if source.preset:
            layout = lay_out(source.name, source.preset.shape, config, machine)
            lines += _plan_lines(layout)
            ahead.suited = _suited(layout.describe(None))
            size = format_bytes(source.preset.download_bytes)
            lines.append((f"To download: about {size}. Its speed is measured then.", "$accent"))
        else:
            lines.append((f"{source.name} is not here yet, so its fit is not known.", "$secondary"))
        return
    file = _read(path, path.stat().st_mtime)
    layout = lay_out(source.name, file, config, machine)
    lines += _plan_lines(layout)
    model = layout.describe(recall_speed(file.path, layout.plan, machine))
    if not model.speed:
        ahead.unmeasured, ahead.suited = (file, layout), _suited(model) or None
        return
    expected, too_little = wording.prospects(config, model)
    ahead.suited = _suited(model)
    lines += [_GAP, (expected, "bold")]
    if too_little and not model.constrained:
        lines.append((f"⚠ {too_little}", "$warning"))


def _suited(model: ModelInfo) -> dict[str, str]:
    if model.constrained:
        return {"time": _TRIAL_TIME}
    if not (race := race_that_pays(model)):
        return {}
    return {"teams": str(race.teams), "team_size": str(race.team_size), "time": f"{race.hours}h"}


def _plan_lines(layout: Layout) -> Iterator[Line]:
    plan = layout.plan
    if plan.all_on_gpu:
        yield f"✓ {layout.name} fits on the GPU", "bold $success"
    else:
        yield f"✓ {layout.name} fits in memory", "bold"
    yield layout.summary, "$secondary"
    if stored := stored_bytes(layout.shape, plan, layout.config.agents):
        in_memory, on_disk = format_bytes(stored - layout.disk_needed), "no disk"
        if layout.disk_needed:
            on_disk = f"{format_bytes(layout.disk_needed)} of disk"
        yield f"The others wait in up to {in_memory} of memory and {on_disk}", "$secondary"
    wishes = wishes_of(layout.config, layout.machine)
    if layout.name == LARGEST.name and compact_pays(layout.machine, wishes):
        yield f"{COMPACT.name} has coarser weights, and would be faster for so many", "$accent"
    for warning in layout.warnings:
        yield (warning, "$secondary") if warning == TOO_SMALL else (f"⚠ {warning}", "$warning")


@functools.lru_cache(maxsize=8)
def _repository_bytes(folder: Path) -> int:
    return sum((folder / name).lstat().st_blocks * 512 for name in working_files(folder))


@functools.lru_cache(maxsize=8)
def _read(path: Path, changed: float) -> ModelFile:
    return read_model(path)
