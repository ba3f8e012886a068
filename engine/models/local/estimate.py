"""How fast a plan is likely to be on a GPU, so that plans can be ranked before any is loaded.

The rates are fitted to llama.cpp's on an RTX 4090, for three files of the 27B and 1 to 16
sequences. alpharomercoma/qwen3.8-27b-rtx4090-vllm publishes those. Only their ratios matter here.
"""

import statistics
from dataclasses import dataclass

from teamrace.engine.models.files.shape import Shape
from teamrace.engine.models.local.footprint import on_gpu, token_bytes
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.models.turn_shape import READ_PER_WRITTEN

WEIGHT_BYTES_A_SECOND = 835e9
"""The 27B's Q4_K_M weights take 18 ms."""
CACHE_BYTES_A_SECOND = 990e9
"""As if it were f16. A rounded cache is smaller, but its kernels are slower by as much."""
AGENT_SECONDS_A_PARAMETER = 1.67e-3 / 27e9
"""Each agent adds 1.67 ms to a step of the 27B."""
PROMPT_SECONDS_A_PARAMETER = 1 / 2500 / 27e9
"""The 27B reads about 2,500 tokens a second, in prompts of 8,000 to 32,000."""

_DEPTHS = (0.15, 0.3, 0.45, 0.6, 0.75)
"""Shares of the context. Agents start together, and hand over before it is full."""


@dataclass(frozen=True)
class StepCost:
    """The seconds that a step spends on the weights, on each agent, and on each cached token."""

    weights: float
    agent: float
    cached_token: float

    def a_token(self, agents: float, depth: float) -> float:
        return self.weights / agents + self.agent + depth * self.cached_token


def step_cost(shape: Shape, plan: Plan) -> StepCost:
    exact = plan.model_copy(update={"cache_type": "f16"})
    return StepCost(
        weights=on_gpu(shape, plan).weights / WEIGHT_BYTES_A_SECOND,
        agent=shape.parameters * AGENT_SECONDS_A_PARAMETER,
        cached_token=token_bytes(shape.layers, exact) / CACHE_BYTES_A_SECOND,
    )


def seconds_a_token(shape: Shape, plan: Plan) -> float:
    """With every slot wanted, averaged over the depths that a transcript goes through."""
    cost = step_cost(shape, plan)
    depths = [share * plan.context for share in _DEPTHS]
    writing = (cost.a_token(min(plan.slots, plan.cells / depth), depth) for depth in depths)
    reading = READ_PER_WRITTEN * shape.parameters * PROMPT_SECONDS_A_PARAMETER
    return statistics.fmean(writing) + reading
