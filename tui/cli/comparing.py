"""`compare` and `report`: which team size is best."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from teamrace.engine.config.config_file import comparison_settings
from teamrace.tui.cli import options, output
from teamrace.tui.cli.arguments import named_or_latest
from teamrace.tui.cli.flags import flag_name, flags_for, given_settings
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.shell_names import run_names, task_names
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.analysis.across_tasks import AcrossTasks
    from teamrace.engine.analysis.report import Report

Made = TypeVar("Made", "Report", "AcrossTasks")


@click.command(cls=GroupedCommand)
@click.argument("task", nargs=-1, shell_complete=task_names)
@flags_for("agents", "comparison", "rounds")
@options.for_a_new_run
def compare(task: tuple[str, ...], **flags: Any) -> None:
    """Race solo agents, small teams and one large team, on equal budgets.

    Several tasks race in turn, each with the whole budget, and get one report.
    """
    from teamrace.tui.cli.run import start

    sizes = given_settings({key: flags[key] for key in ("agents", "team_sizes")})
    sizes = comparison_settings(sizes, flags["file"], flag_name)
    start(flags | sizes | {"task": task[0] if task else None}, tasks=task)


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, shell_complete=run_names)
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
    """Say which team size is best, from runs (by default, the latest) or CSV files of scores.

    For a series, or runs of several tasks, it gives the wins and gains over all.
    """
    from teamrace.engine.analysis.across_tasks import by_task, report_across
    from teamrace.engine.analysis.evidence import gather, runs_among
    from teamrace.engine.analysis.report import make_report
    from teamrace.tui.report.page import page
    from teamrace.tui.report.several_tasks import page_across, print_across
    from teamrace.tui.report.terminal import print_report

    if html and not _may_replace(html):
        raise UserError(
            f"--html would overwrite {html}, which teamrace did not write.", "Name another file."
        )
    sources = sources or (str(named_or_latest(None).path),)
    runs, files = runs_among(sources)
    if not files and len(by_task(runs)) > 1:
        _show(report_across(runs, agents), page_across, print_across, html, as_json=as_json)
    else:
        made = make_report(gather(sources, minimize=minimize, floor=floor), agents)
        _show(made, page, print_report, html, as_json=as_json)


def _may_replace(file: Path) -> bool:
    """An earlier report may be written again, and an empty file holds nothing to lose."""
    if not file.is_file():
        return True
    with file.open("rb") as source:
        start = source.read(1000)
    return not start or (start.startswith(b"<!doctype html>") and b"<title>teamrace: " in start)


def _show(
    made: Made,
    as_page: Callable[[Made], str],
    as_text: Callable[[Made], None],
    html: Path | None,
    *,
    as_json: bool,
) -> None:
    if html:
        html.write_text(as_page(made), encoding="utf-8")
        output.tell(f"Wrote {html}")
    if as_json:
        output.print_json(made.as_json())
    else:
        as_text(made)
