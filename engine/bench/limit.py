"""The time that llama-batched-bench's rates imply for only the tokens that must be computed."""

import functools
import json
import subprocess
from pathlib import Path

from teamrace.engine.bench.llama_server import equal_flags
from teamrace.engine.bench.workload import Timing, Trial
from teamrace.verifiers.common.errors import UserError

_STEPS = 64
_TRIES = 3
"""The program prints from a thread that it does not wait for, so it can exit with nothing said."""


def time_limit(trial: Trial, program: Path) -> Timing:
    """The fastest variant is timed afresh: the least of several noisy timings is too low."""
    return _implied(trial, program, _fastest_variant(trial, program))


@functools.cache
def _fastest_variant(trial: Trial, program: Path) -> str:
    # With a cache for each slot, the program cannot share a prompt that it cannot rewind.
    layouts = ("-kvu -pps", "-no-kvu -pps" if trial.rewinds else "-no-kvu")
    attention = ("on", "off") if trial.plan.cache_type == "f16" else ("on",)
    variants = [f"{layout} -fa {flash}" for layout in layouts for flash in attention]
    return min(variants, key=lambda variant: _implied(trial, program, variant).seconds)


def _implied(trial: Trial, program: Path, variant: str) -> Timing:
    """A token costs more the more there are before it, so each rate is for its mean depth."""
    work, slots = trial.workload, trial.plan.slots
    steps = min(_STEPS, work.tokens_out)
    depth = (work.start + work.tokens_in + work.length - steps) // 2
    if variant == "-kvu -pps -fa off":
        # Plain attention spans the whole of a shared cache, where only the prefix is there once.
        depth += (slots - 1) * (depth - work.prefix)
    writing = f"-npp {depth} -ntg {steps} -npl {slots}"
    # The prefix lies at half its length on average, and the inputs in the middle of the turns.
    inputs = work.agents * work.turns * work.tokens_in
    twice_depth = (work.prompt_tokens - inputs) * work.prefix
    twice_depth += inputs * (work.start + work.length - work.tokens_out)
    reading = f"-npp {twice_depth // work.prompt_tokens} -ntg 1 -npl 1"
    read = _rates(trial, program, f"{variant} {reading} -c {2 * work.length}")["speed_pp"]
    written = _rates(trial, program, f"{variant} {writing}")["speed_tg"]
    return Timing(
        seconds=work.prompt_tokens / read + work.output_tokens / written,
        prompt_tokens=work.prompt_tokens,
        output_tokens=work.output_tokens,
        flags=f"{variant}; {read:.0f} tokens/s at {reading}; {written:.0f} at {writing}",
    )


def _rates(trial: Trial, program: Path, flags: str) -> dict[str, float]:
    command = [str(program), "-m", str(trial.model), "--output-format", "jsonl"]
    command += [*equal_flags(trial.plan), *flags.split()]
    for _ in range(_TRIES):
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if rows := [line for line in result.stdout.splitlines() if line.startswith("{")]:
            rates: dict[str, float] = json.loads(rows[-1])
            return rates
        if result.returncode:
            break
    last = result.stderr.strip().rpartition("\n")[2]
    raise UserError(f"It failed: {last}.", "Run `teamrace setup --peers --rebuild`.")
