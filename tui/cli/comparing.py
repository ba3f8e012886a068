"""`compare` and `report`: which team size is best."""

from pathlib import Path
from typing import Any

import click

from teamrace.engine.settings import Prices
from teamrace.engine.teams import guided_size
from teamrace.tui.cli import options, output
from teamrace.verifiers.errors import UserError


@click.command()
@click.argument("task", required=False)
@click.option("--agents", type=click.IntRange(1), metavar="B", help="The agents in each arm.")
@click.option("--team-sizes", metavar="1,5,10", help="[default: solo, small teams, and one team]")
@click.option("--repeats", metavar="N", help="How many times each arm races.  [default: 1]")
@click.option(
    "--arm",
    multiple=True,
    metavar="size=5,manager",
    help="A further arm. Also: against-herding, model, server, count, input, cached, output.",
)
@options.for_a_new_run
def compare(**flags: Any) -> None:
    """Race solo agents, small teams and one large team, on equal budgets."""
    from teamrace.engine.config_file import from_file
    from teamrace.tui.cli.run import start

    in_file = from_file(flags["file"]) if flags["file"] else {}
    if not (agents := flags["agents"] or in_file.get("agents")):
        raise UserError("A comparison needs a budget of agents.", "Give one, as in --agents 12.")
    if not (flags["team_sizes"] or "team_sizes" in in_file) and isinstance(agents, int):
        small = guided_size(agents) if guided_size(agents) < agents else 2
        flags["team_sizes"] = [1, agents, *[small] * (agents % small == 0)]
    start(flags | {"arm": tuple(map(_arm, flags["arm"]))})


def _arm(text: str) -> dict[str, Any]:
    arm: dict[str, Any] = {}
    for part in filter(str.strip, text.split(",")):
        name, has_value, value = (word.strip() for word in part.partition("="))
        name = name.lower().replace("-", "_")
        table = arm.setdefault("prices", {}) if name in Prices.model_fields else arm
        table[name] = value if has_value else True
    return arm


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--agents", type=click.IntRange(1, 100_000), metavar="B", help="The budget to advise on."
)
@click.option("--minimize", is_flag=True, help="For a file with no goal column: lower is better.")
@click.option(
    "--floor",
    type=click.FloatRange(-1e150, 1e150),
    metavar="SCORE",
    help="For a file: what an empty score counts as.",
)
@click.option("--html", type=Path, metavar="FILE", help="Also write it as one HTML file.")
@output.json_option
def report(
    sources: tuple[str, ...],
    agents: int | None,
    minimize: bool,
    floor: float | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Say which team size is best, from runs or from CSV files of scores."""
    from teamrace.engine.analysis.report import make_report
    from teamrace.engine.analysis.sources import gather
    from teamrace.tui.report.page import page
    from teamrace.tui.report.terminal import print_report

    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--html would overwrite {html}.", "Name a file that ends in .html.")
    made = make_report(gather(sources, minimize=minimize, floor=floor), agents)
    if html:
        html.write_text(page(made), encoding="utf-8")
        output.tell(f"Wrote {html}")
    if as_json:
        output.print_json(made.as_json())
    else:
        print_report(made)
