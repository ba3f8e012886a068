"""The 27B's published rates on one RTX 4090, and what teamrace's cost model makes of them.

They are from alpharomercoma/qwen3.8-27b-rtx4090-vllm: results/llamabench and its REPORT.md.
Each is in tokens a second for all sequences together, with a q8_0 cache.
"""

from teamrace.engine.models.files.presets import _qwen_27b
from teamrace.engine.models.local import estimate
from teamrace.engine.models.local.plan import Plan
from teamrace.engine.units import GIB

FILE_GIB = {"UD-IQ4_XS": 13.27, "UD-Q4_K_XL": 16.35, "UD-Q5_K_M": 18.41}
DECODING = {
    "UD-IQ4_XS": {1: 55.6, 2: 101.2, 4: 170.8, 8: 277.8, 16: 367.7},
    "UD-Q4_K_XL": {1: 47.1, 2: 87.1, 4: 150.5, 8: 245.6, 16: 335.6},
    "UD-Q5_K_M": {1: 42.3, 2: 78.8, 4: 137.0, 8: 217.9, 16: 308.0},
}
"""llama-batched-bench, writing 128 tokens after 1,024, by the number of sequences."""
DEEP = {"UD-IQ4_XS": 49.7, "UD-Q4_K_XL": 42.9, "UD-Q5_K_M": 38.9}
"""llama-bench, with one sequence of 32,768 tokens."""
SERVING = {1: 42, 4: 109, 8: 142}
"""llama-server on UD-Q4_K_XL, reading 1,024 tokens and writing 256. The fit did not use these."""


def estimated(file, agents, depth, read_per_written=0):
    shape = _qwen_27b("", file, FILE_GIB[file] * GIB / 1e9).shape
    plan = Plan(context=32_768, slots=agents, threads=1, gpu_layers=shape.all_layers)
    reading = read_per_written * shape.parameters * estimate.PROMPT_SECONDS_A_PARAMETER
    return 1 / (estimate.step_cost(shape, plan).a_token(agents, depth) + reading)


def comparisons():
    """The work, the file, the number of sequences, the published rate and the estimate."""
    for file, rates in DECODING.items():
        for agents, rate in rates.items():
            yield "decoding", file, agents, rate, estimated(file, agents, 1024 + 64)
    for file, rate in DEEP.items():
        yield "deep", file, 1, rate, estimated(file, 1, 32_768)
    for agents, rate in SERVING.items():
        yield "serving", "UD-Q4_K_XL", agents, rate, estimated("UD-Q4_K_XL", agents, 1024 + 128, 4)
