"""The flags that the commands which start an engine share."""

from pathlib import Path

import click

from teamrace.tui.cli import output
from teamrace.tui.cli.flags import flags_for, task_options, together

budget, placement, writing = flags_for("budget"), flags_for("machine"), flags_for("model")
moved_task = click.option("--task", metavar="FOLDER", help="Where the task is, if it has moved.")
trust = flags_for("trust")
display = together(
    click.option(
        "--headless",
        is_flag=True,
        help="Print progress lines on stderr in place of the live panes.",
    ),
    output.json_option,
)
for_a_new_run = together(
    task_options,
    budget,
    placement,
    writing,
    flags_for("run"),
    click.option(
        "--config", "file", type=Path, metavar="FILE", help="Settings in TOML. Flags win."
    ),
    click.option("--out", type=Path, metavar="FOLDER", help="The run's folder."),
    click.option("--yes", is_flag=True, help="Download, and take what is proposed, unasked."),
    display,
)
