"""`run`: turn flags into a config, get the model, and start the engine."""

import asyncio
from pathlib import Path
from typing import Any

import click

from teamrace.engine.config import RunConfig, Sampling, build_config
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui.cli import output
from teamrace.tui.cli.progress_lines import ProgressLines
from teamrace.tui.cli.runs import conclude, headless_option, open_app
from teamrace.tui.cli.task_options import flag_name, given_settings, no_sandbox_option, task_options
from teamrace.tui.introduction import introduction
from teamrace.verifiers.errors import UserError


@click.command()
@click.argument("task", required=False)
@click.option("--teams", metavar="K", help="How many teams.  [default: 2]")
@click.option("--team-size", metavar="M", help="Agents in each team.  [default: 3]")
@task_options
@click.option("--instructions", metavar="TEXT", help="Added to every agent's prompt.")
@click.option("--agent-turns", metavar="N", help="Budget: model replies for each agent.")
@click.option("--agent-tokens", metavar="N", help="Budget: output tokens for each agent.")
@click.option(
    "--time",
    metavar="12h",
    help="Budget: time, as 90s, 45m or 12h.  [default: 1h, with no other budget]",
)
@click.option("--dollars", metavar="D", help="Budget: dollars for the whole run.")
@click.option("--model", metavar="NAME", help="A preset, FILE.gguf or hf:OWNER/REPO:QUANT.")
@click.option("--server", metavar="URL", multiple=True, help="An OpenAI-style server. Repeatable.")
@click.option("--context", metavar="TOKENS", help="Each agent's context.")
@click.option("--reasoning-effort", metavar="LEVEL", help="none, low, medium, high or xhigh.")
@click.option("--thinking-tokens", metavar="N", help="A cap on the thinking in one reply.")
@click.option("--temperature", metavar="T", help="Sampling: temperature.")
@click.option("--top-p", metavar="P", help="Sampling: share of probability kept.")
@click.option("--top-k", metavar="K", help="Sampling: candidates kept; 0 keeps all.")
@click.option("--min-p", metavar="P", help="Sampling: least probability, relative to the top.")
@click.option("--presence-penalty", metavar="X", help="Sampling: penalty on recent tokens.")
@click.option("--tool-calls", metavar="HOW", help="auto, free or constrained (by a grammar).")
@click.option("--loaded", metavar="N", help="The most agents in the model at once.")
@click.option("--threads", metavar="N", help="CPU threads for the model.")
@click.option("--reserve-vram", metavar="2G", help="GPU memory to leave free.")
@click.option("--host-cache", metavar="8G", help="Host memory for waiting agents' cache.")
@click.option("--disk-cache", metavar="100G", help="Disk for the cache that memory cannot hold.")
@click.option("--seed", metavar="N", help="Seeds every agent's sampling.")
@click.option("--broker", metavar="mqtt://HOST:PORT", help="Use this MQTT broker.")
@no_sandbox_option
@click.option("--config", "file", type=Path, metavar="FILE", help="Settings in TOML. Flags win.")
@click.option("--out", type=Path, metavar="FOLDER", help="The run's folder.")
@click.option("--yes", is_flag=True, help="Download the model without asking.")
@headless_option
@output.json_option
def run(
    no_sandbox: bool,
    file: Path | None,
    out: Path | None,
    yes: bool,
    headless: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Start a run. TASK is a built-in name, a task folder, or a git repository.

    The first budget that is reached ends it.
    """
    config = _config(flags, no_sandbox, file)
    from teamrace.engine.race import launch

    folder = asyncio.run(launch.check_surroundings(config, out))
    ready, baseline = launch.try_task(config, output.tell)
    for is_caution, text in introduction(ready, baseline):
        (output.warn if is_caution else output.tell)(text)
    path = None
    if not config.server:
        config, path = _local_model(config, folder, may_ask=output.has_terminal() and not yes)
    order = launch.Launch(
        config=config,
        folder=folder.path,
        task_copy=ready.folder,
        baseline=baseline,
        model_path=path,
    )
    if output.has_terminal() and not (headless or as_json):
        open_app(launch.start_detached(order))
    folder.create()
    folder.lock()  # Held until this process ends.
    asyncio.run(launch.run_here(order, ProgressLines(folder)))
    conclude(folder, as_json=as_json)


def _config(flags: dict[str, Any], no_sandbox: bool, file: Path | None) -> RunConfig:
    settings = given_settings(flags)
    if "task" not in settings and not file:
        raise UserError(
            "No task was named.", "Try `teamrace run labs`; `teamrace tasks` lists more."
        )
    sampling = {name: settings.pop(name) for name in Sampling.model_fields if name in settings}
    if sampling:
        settings["sampling"] = sampling
    if no_sandbox:
        settings["sandbox"] = False
    return build_config(settings, flag_name, file)


def _local_model(config: RunConfig, folder: RunFolder, may_ask: bool) -> tuple[RunConfig, Path]:
    from teamrace.engine.machine.hardware import inspect_machine
    from teamrace.engine.models.local.layout import lay_out, read_model
    from teamrace.engine.race.launch import model_source
    from teamrace.tui.cli.download import obtain

    machine = inspect_machine(folder.path)
    source = model_source(config, machine)
    if source.preset and not source.locate():  # Before a long download, not after it.
        lay_out(source.name, source.preset.shape, config, machine)
    source, path = obtain(source, may_ask=may_ask)
    if source.preset:
        config = config.model_copy(update={"model": source.name})
    lay_out(source.name, read_model(path), config, machine)
    return config, path
