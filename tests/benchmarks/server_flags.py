"""Search llama-server's flags for a workload. Run it on an idle machine: `make server-flags`.

It starts from the flags that `bench` uses, tries each change in turn, and keeps one that gains.
TRIAL="--help" lists the options. What it finds goes into engine/bench/llama_server.py.
"""

import argparse
import statistics
from pathlib import Path

from teamrace.engine.bench.against_peers import SERVER, SERVER_SLOTS, plan_trial
from teamrace.engine.bench.llama_server import best_flags, time_server
from teamrace.engine.bench.workload import WORKLOADS
from teamrace.engine.machine import peers
from teamrace.engine.machine.hardware import inspect_machine
from teamrace.engine.models.files.download import obtain_quietly
from teamrace.engine.models.local.layout import read_model
from teamrace.verifiers.common.errors import UserError

LEAST_GAIN = 1.03
"""A smaller gain is taken for noise."""


def changes(trial, saves_slots):
    """Of two flags that disagree, llama-server takes the later."""
    yield ["-fa", "off" if trial.plan.flash_attention else "on"]
    yield ["-kvu"]
    yield ["-np", "1"]
    yield from (["-ub", size] for size in ("128", "2048"))
    yield ["-b", "512"]
    if not saves_slots:
        yield ["--backend-sampling"]
        yield ["-ctxcp", "2"]
        yield ["-sps", "0.5"]
        yield ["--cache-idle-slots"]


def search(trial, saves_slots, repeats):
    program = peers.find_server()

    def seconds_with(flags):
        try:
            timings = [time_server(trial, program, flags, saves_slots) for _ in range(repeats)]
        except UserError as error:
            print(f"{'failed':>22}  {' '.join(flags)}: {error.cause}", flush=True)
            return float("inf")
        seconds = statistics.median(timing.seconds for timing in timings)
        print(f"{seconds:8.1f} s {timings[0].prompt_tokens:11,}  {' '.join(flags)}", flush=True)
        is_whole = timings[0].output_tokens == trial.workload.output_tokens
        return seconds if is_whole else float("inf")

    best = best_flags(trial, saves_slots)
    least = seconds_with(best)
    for change in changes(trial, saves_slots):
        if (seconds := seconds_with(best + change)) * LEAST_GAIN < least:
            best, least = best + change, seconds
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hybrid", help="hybrid, tiny or a GGUF file")
    parser.add_argument("--workload", default="night", choices=WORKLOADS)
    parser.add_argument("--server", choices=(SERVER, SERVER_SLOTS), help="only this one")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument(
        "sizes", nargs="*", metavar="FIELD=N", help="of the workload, as in agents=12"
    )
    options = parser.parse_args()
    if not peers.find_server():
        parser.error("Run `teamrace setup --peers` first.")
    sizes = {name: int(value) for name, value in (size.split("=") for size in options.sizes)}
    work = WORKLOADS[options.workload].model_copy(update=sizes)
    path = Path(options.model) if options.model.endswith(".gguf") else obtain_quietly(options.model)
    trial = plan_trial(read_model(path), work, inspect_machine(Path.cwd()), None)
    for name in [options.server] if options.server else (SERVER_SLOTS, SERVER):
        print(f"{name}: seconds, prompt tokens computed, flags")
        print(f"Best: {' '.join(search(trial, name == SERVER_SLOTS, options.repeats))}\n")


if __name__ == "__main__":
    main()
