"""The buffers that llama.cpp allocates for a plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from teamrace.engine.models.files.shape import Layer, Shape
from teamrace.engine.models.local.plan import Plan

_BYTES_PER_32_VALUES = {"f16": 64, "q8_0": 34, "q4_0": 18}
_CONVERTS_CACHE = ("cuda", "rocm")
"""These backends run attention on an f16 copy of one layer's cache."""
_PIPELINE_COPIES = 4
"""With all layers on several cards, llama.cpp keeps this many copies of each card's inputs."""


@dataclass(frozen=True)
class Footprint:
    weights: int
    cache: int
    compute: int

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.compute


def on_card(shape: Shape, plan: Plan, start: int, end: int, backend: str = "cuda") -> Footprint:
    """For a card that takes those of llama.cpp's layers, of which the output is the last."""
    layers, has_output = shape.layers[start:end], end == shape.all_layers
    weights = sum(layer.weight_bytes for layer in layers) + shape.output_bytes * has_output
    cache, compute = _cache_bytes(layers, plan), _compute_bytes(shape, plan, has_output)
    if backend in _CONVERTS_CACHE and plan.cache_type != "f16":
        compute += 2 * plan.cells * max((layer.cache_values for layer in layers), default=0)
    if backend == "mtl":
        compute += _metal_scratch_bytes(shape, plan, layers)
    if plan.all_on_gpu and end - start < shape.all_layers:
        compute += (_PIPELINE_COPIES - 1) * (_mask_bytes(plan) + 4 * plan.micro_batch * shape.width)
    if backend != "rpc" and start == shape.all_layers - plan.gpu_layers:
        compute += _borrowed_bytes(shape, plan, shape.layers[:start])
    need = Footprint(weights, cache, compute)
    return _with_draft_head(need, shape, plan) if has_output else need


def on_cards(shape: Shape, plan: Plan, backend: str = "cuda") -> dict[int, Footprint]:
    """By the number of each card in use."""
    found, start = {}, shape.all_layers - plan.gpu_layers
    for card, layers in plan.layers_by_card:
        found[card] = on_card(shape, plan, max(0, start), start + layers, backend)
        start += layers
    return found


def on_gpu(shape: Shape, plan: Plan, backend: str = "cuda") -> Footprint:
    """On all cards together."""
    cards = on_cards(shape, plan, backend).values()
    return Footprint(
        weights=sum(card.weights for card in cards),
        cache=sum(card.cache for card in cards),
        compute=sum(card.compute for card in cards),
    )


def on_host(shape: Shape, plan: Plan) -> Footprint:
    """Without stored cache. llama.cpp offloads from the top: the output, then the last layers."""
    layers = shape.layers[: max(0, shape.all_layers - plan.gpu_layers)]
    output = 0 if plan.gpu_layers or shape.tied else shape.output_bytes
    need = Footprint(
        weights=shape.input_bytes + output + sum(layer.weight_bytes for layer in layers),
        cache=_cache_bytes(layers, plan),
        compute=_compute_bytes(shape, plan, has_output=True),
    )
    return need if plan.gpu_layers else _with_draft_head(need, shape, plan)


def token_bytes(layers: Sequence[Layer], plan: Plan) -> int:
    """The attention cache of one token."""
    return sum(layer.cache_values for layer in layers) * _BYTES_PER_32_VALUES[plan.cache_type] // 32


def state_bytes(layers: Sequence[Layer]) -> int:
    """The recurrent state of one agent."""
    return sum(layer.state_bytes for layer in layers)


def agent_bytes(shape: Shape, plan: Plan) -> int:
    """One agent's cache when its context is full."""
    return plan.padded_context * token_bytes(shape.layers, plan) + state_bytes(shape.layers)


def _cache_bytes(layers: Sequence[Layer], plan: Plan) -> int:
    """Each guessed token needs a copy of the state to go back to."""
    states = plan.slots * (1 + plan.draft_tokens)
    return plan.cells * token_bytes(layers, plan) + states * state_bytes(layers)


def _metal_scratch_bytes(shape: Shape, plan: Plan, layers: Sequence[Layer]) -> int:
    """Metal reserves an f16 copy of one layer's cache, whatever its type, and partial results.

    With a shared cache, each slot also gets room for a copy of its own.
    """
    row = 2 * max((layer.cache_values for layer in layers), default=0)
    copies = 1 + plan.slots if plan.pool else 1
    tokens = min(plan.micro_batch, 32 * plan.slots)
    partial_results = 4 * 32 * tokens * shape.heads * (shape.head_size + 2)
    return copies * plan.cells * row + partial_results if row else 0


def _with_draft_head(need: Footprint, shape: Shape, plan: Plan) -> Footprint:
    if not (plan.draft_tokens and (head := shape.draft_head)):
        return need
    return Footprint(
        weights=need.weights + head.weight_bytes,
        cache=need.cache + _cache_bytes([head], plan),
        compute=need.compute + _compute_bytes(shape, plan, has_output=True),
    )


def _borrowed_bytes(shape: Shape, plan: Plan, on_cpu: Sequence[Layer]) -> int:
    """The first card also reads prompts for the CPU's layers, on a copy of one layer's cache.

    That copy takes the place of half the rows. It is fitted to what the Vulkan backend reports.
    """
    largest = max((token_bytes([layer], plan) for layer in on_cpu), default=0)
    return max(0, plan.cells * largest - _row_bytes(shape, plan) // 2)


def _row_bytes(shape: Shape, plan: Plan) -> int:
    return 4 * plan.micro_batch * (3 * shape.feed_forward + 5 * shape.width)


def _mask_bytes(plan: Plan) -> int:
    return 2 * plan.micro_batch * (plan.pool or plan.padded_context)


def _compute_bytes(shape: Shape, plan: Plan, has_output: bool) -> int:
    """Fitted to what llama.cpp reports. Each token of a micro-batch needs a row."""
    rows = _row_bytes(shape, plan) + _mask_bytes(plan)
    if not plan.flash_attention:
        scores = 2 * (shape.heads + 1) * _mask_bytes(plan)
        rows = max(rows, 32 * plan.micro_batch * shape.width + scores)
    state = max(layer.state_bytes for layer in shape.layers)
    return rows + plan.slots * (state + 4 * shape.vocabulary * has_output)
