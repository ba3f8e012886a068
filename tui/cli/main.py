"""The `teamrace` command."""

import io
import sys

import click

from teamrace.tui.cli import bench, machine, output, run, runs, tasks
from teamrace.verifiers.errors import UserError


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="teamrace")
@click.pass_context
def teamrace(context: click.Context) -> None:
    """Race small independent teams of agents on a task that a program can score.

    With no command, open the app on its setup screen.
    """
    if context.invoked_subcommand is None:
        if not output.has_terminal():
            raise UserError("The app needs a terminal.", "Use `teamrace run TASK` without one.")
        runs.open_app(None)


for command in (
    *(run.run, run.resume, runs.runs, runs.attach, runs.stop, runs.export),
    *(tasks.verify, tasks.tasks, machine.models, machine.doctor, machine.setup),
    bench.bench,
):
    teamrace.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # For a terminal that is not UTF-8.
    try:
        sys.exit(teamrace(prog_name="teamrace", standalone_mode=False))
    except click.ClickException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except click.Abort:
        sys.exit(130)
    except UserError as error:
        _fail(str(error), 2)
    except OSError as error:  # A full disk, a folder that is not writable.
        _fail(f"{error}. Check that path, its permissions and the room on its disk.", 2)


def _fail(message: str, code: int) -> None:
    output.tell(f"Error: {message}", "red")
    if "--json" in sys.argv:
        output.print_json({"error": message})
    sys.exit(code)
