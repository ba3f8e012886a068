"""The tasks and models from which the setup form lets a user choose."""

import math

from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.gguf_search import find_ggufs
from teamrace.engine.models.files.presets import COMPACT, LARGEST, PRESETS, TINY, Preset
from teamrace.engine.models.files.sources import parse_source
from teamrace.engine.models.local.planner import Wishes, make_plan
from teamrace.engine.units import format_bytes
from teamrace.tasks.definition.manifest import Param
from teamrace.tasks.preparing.collection import Listed, list_tasks
from teamrace.tui import wording
from teamrace.tui.screens.picker import Offer
from teamrace.verifiers.common.errors import UserError

_PURPOSES = {
    TINY.name: "It tries out the machinery on any computer, and is too small to solve a task.",
    LARGEST.name: "The model for real work. It needs a card of 24 GB to run at full speed.",
    COMPACT.name: "The 27B with coarser weights, which leave room on the card for more agents.",
}
_SMALLER = "A smaller and weaker model of the same design, for a card that cannot hold the 27B."


def task_offers(folder: str | None) -> list[Offer]:
    """The built-in tasks, or those of a collection."""
    return [*map(_task_offer, list_tasks(folder))]


def model_offers(machine: Machine | None) -> list[Offer]:
    found = (model for model in find_ggufs() if model.owner != "teamrace")
    return [_preset_offer(preset, machine) for preset in PRESETS.values()] + [
        Offer(
            model.name,
            model.name.rpartition("/")[2],
            f"{format_bytes(model.bytes)}, found in {model.owner}",
            str(model.path),
        )
        for model in found
    ]


def _task_offer(listed: Listed) -> Offer:
    problem = str(listed.problem or "")
    if not (task := listed.task):
        return Offer(listed.name, listed.label, "It cannot be read", problem=problem)
    facts = [f"{'Higher' if task.manifest.goal == 'max' else 'Lower'} is better."]
    if task.best_known:
        facts[0] += f" The best known is {wording.score(task.best_known.score)}."
    facts += [_describe(name, param) for name, param in task.manifest.params.items()]
    return Offer(
        listed.name, listed.label, task.manifest.summary, "\n".join(facts), task.text, problem
    )


def _describe(name: str, param: Param) -> str:
    ends = (("from", param.min), ("up to", param.max))
    limits = " ".join(f"{word} {limit:g}" for word, limit in ends if math.isfinite(limit))
    text = f"Parameter {name}={param.default}"
    return f"{text} ({limits})" if limits else text


def _preset_offer(preset: Preset, machine: Machine | None) -> Offer:
    size = format_bytes(preset.download_bytes)
    summary, problem = "here" if parse_source(preset.name).locate() else f"{size} to download", ""
    try:
        if machine:
            plan = make_plan(preset.shape, machine, Wishes(agents=1))
            where = "partly on the GPU, slow" if plan.gpu_layers else "on the CPU"
            summary += f", {'fits on the GPU' if plan.all_on_gpu else where}"
    except UserError as error:
        summary, problem = "too large for this machine", str(error)
    facts = f"From {preset.repository} on Hugging Face."
    return Offer(
        preset.name, preset.name, summary, facts, _PURPOSES.get(preset.name, _SMALLER), problem
    )
