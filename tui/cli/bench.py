"""`bench`: teamrace's scheduler against its peers, on this machine."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from teamrace.engine.units import counted
from teamrace.tui.cli import output
from teamrace.verifiers.common.app_folders import runs_folder
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.bench.against_peers import Result
    from teamrace.engine.machine.hardware import Machine

_USUAL = ("default", "long")


@click.command()
@click.option("--model", metavar="NAME", help="As for `run`, or `hybrid` for a small random one.")
@click.option(
    "--workload", type=click.Choice([*_USUAL, "night"]), help="In place of the first two."
)
@click.option("--repeats", type=click.IntRange(1), default=1, metavar="N", help="Take medians.")
@click.option("--threads", type=click.IntRange(1, 512), metavar="N", help="CPU threads for each.")
@click.option("--server-flags", default="", metavar="TEXT", help="Try these for llama-server.")
@output.json_option
def bench(
    model: str | None,
    workload: str | None,
    repeats: int,
    threads: int | None,
    server_flags: str,
    as_json: bool,
) -> None:
    """Time the same work on teamrace, on llama-server in two ways, and on the stock Llama class.

    Leave the machine idle meanwhile. `teamrace setup --peers` builds llama-server.
    """
    from teamrace.engine.machine.hardware import inspect_machine
    from teamrace.engine.models.local.layout import read_model

    try:
        flags = shlex.split(server_flags)
    except ValueError as error:
        raise UserError(f"--server-flags cannot be read: {error}.", "Check its quotes.") from None
    machine = inspect_machine(runs_folder())  # First: it explains a llama.cpp that will not load.
    from teamrace.engine.bench.against_peers import plan_trial, run_comparison
    from teamrace.engine.bench.workload import WORKLOADS

    if machine.gpu_problem:
        output.warn(str(machine.gpu_problem), loud=True)
    name, path = _model(model, machine)
    file, results = read_model(path), {}
    for key in [workload] if workload else _USUAL:
        trial = plan_trial(file, WORKLOADS[key], machine, threads)
        output.tell(f"The {key} workload on {name}")
        result = run_comparison(trial, flags, repeats, lambda who: output.tell(f"  timing: {who}"))
        results[key] = result.as_json()
        if not as_json:
            _print(result, name, machine)
    if as_json:
        first = next(iter(results.values()))
        headline = {key: first[key] for key in ("headline", "speedup", "share_of_limit", "missing")}
        cards = [gpu.name for gpu in machine.gpus]
        output.print_json({**headline, "model": name, "gpus": cards, "workloads": results})


def _model(name: str | None, machine: "Machine") -> tuple[str, Path]:
    from teamrace.engine.models.files import hybrid
    from teamrace.engine.models.files.download import obtain_quietly
    from teamrace.engine.models.files.presets import default_preset
    from teamrace.engine.models.files.sources import parse_source
    from teamrace.tui.cli.terminal_prompter import obtain

    if name == hybrid.NAME:
        return name, obtain_quietly(name)
    source = parse_source(name or default_preset(machine).name)
    source, path = obtain(source, may_ask=output.has_terminal())
    return source.name, path


def _print(result: "Result", model: str, machine: "Machine") -> None:
    from teamrace.engine.bench.against_peers import LIMIT, OWN

    work, plan = result.trial.workload, result.trial.plan
    where = " and ".join(gpu.name for gpu in machine.gpus) or counted(plan.threads, "CPU thread")
    pauses = f", {work.pause:g} s apart" if work.pause else ""
    mean = " on average" if len(work.spread) > 1 else ""
    history = f", a history of {work.history:,}" if work.history else ""
    output.say(
        f"\n{model} on {where}: {work.agents} agents, {plan.slots} loaded, a prefix of "
        f"{work.prefix:,}{history}, {work.turns} turns of {work.tokens_in} in and "
        f"{work.tokens_out:,} out{mean}{pauses}\n"
    )
    rows = []
    for name, timings in result.timings.items():
        ratio, seconds = result.ratio(name), result.seconds(name)
        verdict = {OWN: "", LIMIT: f"at {ratio:.0%} of it"}.get(name, f"{ratio:.2f}× as fast")
        each = sorted(timing.seconds for timing in timings)
        spread = f" ({each[0]:.1f} to {each[-1]:.1f})" if len(each) > 1 else ""
        rate, computed = work.output_tokens / seconds, timings[-1].prompt_tokens
        rows.append((name, f"{seconds:.1f}{spread}", f"{rate:,.0f}", f"{computed:,}", verdict))
    output.print_table(("", "seconds", "output/s", "prompt tokens computed", "teamrace is"), rows)
    output.say("")
    if stronger := result.stronger_server:
        lead = result.ratio(stronger)
        output.say(f"teamrace is {lead:.2f}× as fast as {stronger}, the stronger server.\n")
    for name, timings in result.timings.items():
        if timings[-1].flags:
            output.say(f"{name}: {timings[-1].flags}")
    for name, reason in result.missing.items():
        output.say(f"{name}: missing. {reason}")
