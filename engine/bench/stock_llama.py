"""The workload through llama-cpp-python's `Llama` class, one request at a time."""

import asyncio
import contextlib
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import llama_cpp

from teamrace.engine.bench.peer_clients import time_agents
from teamrace.engine.bench.workload import SAMPLING, Timing, Trial
from teamrace.engine.machine import devices
from teamrace.engine.models.local.native import CACHE_TYPES


class _Counting(llama_cpp.Llama):
    computed = 0

    def eval(self, tokens: Sequence[int]) -> None:
        self.computed += len(tokens)
        super().eval(tokens)


def time_stock(trial: Trial) -> Timing:
    plan = trial.plan
    devices.gpus()  # This registers any that are in other processes.
    model = _Counting(
        str(trial.model),
        n_ctx=plan.padded_context,
        n_gpu_layers=plan.gpu_layers,
        n_threads=plan.threads,
        n_threads_batch=plan.threads,
        flash_attn=plan.flash_attention,
        type_k=CACHE_TYPES[plan.cache_type],
        type_v=CACHE_TYPES[plan.cache_type],
        verbose=False,
    )
    model.eval([0])  # Reads the weights in, as the others do before they are timed.
    settings = SAMPLING.model_dump(exclude_none=True)
    settings["temp"] = settings.pop("temperature")

    def generate(tokens: list[int], length: int) -> tuple[list[int], int]:
        model.computed = 0
        reply = list(itertools.islice(model.generate(tokens, **settings), length))
        return reply, model.computed - (length - 1)

    with contextlib.closing(model), ThreadPoolExecutor(1) as queue:

        async def complete(agent: int, tokens: list[int], length: int) -> tuple[list[int], int]:
            return await asyncio.wrap_future(queue.submit(generate, tokens, length))

        return asyncio.run(
            time_agents(trial.workload, complete, f"flash_attn={plan.flash_attention}")
        )
