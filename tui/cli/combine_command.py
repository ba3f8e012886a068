"""`combine`: join the gains of a race's teams."""

import signal
import sys

import click

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import run_blocking
from teamrace.tui import wording
from teamrace.tui.cli import arguments, options, output
from teamrace.tui.cli.terminal_prompter import TerminalPrompter


@click.command()
@arguments.run
@click.option("--time", metavar="TIME", help="End after about this long, as in 30m.")
@options.trust
@output.json_option
def combine(run: str, time: str | None, trust: bool | None, as_json: bool) -> None:
    """Join the gains of a repository's teams, and drop what gains nothing.

    It needs no model. If you stop it, the same command goes on from there.
    """
    from teamrace.engine.client.combine_run import combine_run, seconds_in

    seconds = seconds_in(time, "--time")
    folder = RunFolder.find(run)
    again = wording.command("combine", folder)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = TerminalPrompter(may_ask=False).with_consent(
            lambda: run_blocking(
                combine_run(folder, seconds, lambda step: output.tell(str(step)), trust=bool(trust))
            )
        )
    except KeyboardInterrupt:
        output.tell(f"Stopped. What was measured is kept.\nGo on:  {again}")
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, usual)
    if as_json:
        output.print_json(result.as_json())
        return
    export = wording.command("export", folder)
    output.say("\n".join(result.lines()))
    output.say(f"Patch:  {result.file}\nBranch: {export} --branch NAME\nText:   {export} --pr")
    if not result.is_complete:
        output.say(f"The search is not over.\nGo on:  {again}")
