"""`runs`, `attach`, `stop` and `export`: commands on runs that exist."""

import asyncio
import sys
from typing import NoReturn

import click

from teamrace.engine.record import results
from teamrace.engine.record.listing import list_runs
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.units import format_bytes
from teamrace.tui import wording
from teamrace.tui.cli import options, output
from teamrace.tui.cli.progress_lines import ProgressLines
from teamrace.verifiers.errors import UserError


def open_app(folder: RunFolder | None) -> NoReturn:
    from teamrace.tui.app import TeamraceApp

    app = TeamraceApp(folder)
    app.run()
    if app.return_code or not app.folder:
        sys.exit(app.return_code)
    conclude(app.folder, as_json=False)


def conclude(folder: RunFolder, *, as_json: bool) -> NoReturn:
    """Say how the run stands, and exit 1 if it failed."""
    if folder.engine_alive():
        with folder.open_log() as log:
            state = log.state()
        if not (state and state.ended):
            attach, stop = wording.command("attach", folder), wording.command("stop", folder)
            output.say(f"The run goes on.\nWatch it: {attach}\nStop it:  {stop}")
            sys.exit(0)
    else:
        state = folder.state()
    if state.status == "failed":
        output.tell(f"Error: The run failed. {state.reason}", "red")
    if as_json:
        output.print_json(results.summary(folder, state))
    elif state.status != "failed" or state.spent.turns:
        ending = "" if state.status == "failed" else f"The run {state.status}. {state.reason}\n"
        output.say(f"{ending}{wording.best(state)}\nSpent:  {wording.spending(state.spent)}")
        if state.best:
            output.say(f"Answer: {folder.path / state.best.file}")
        if apply := wording.how_to_apply(folder, state):
            output.say(f"Apply:  {apply}")
        output.say(f"Run:    {folder.path}")
    if state.status != "finished" and not as_json:
        output.say(f"Go on:  {wording.command('resume', folder)}")
    sys.exit(1 if state.status == "failed" else 0)


@click.command()
@click.argument("run")
@options.display
def attach(run: str, headless: bool, as_json: bool) -> None:
    """Watch a run. RUN is its folder or its name."""
    watch(RunFolder.find(run), headless=headless, as_json=as_json)


def watch(folder: RunFolder, *, headless: bool, as_json: bool) -> NoReturn:
    from teamrace.engine.bus.feed import RunFeed

    if output.has_terminal() and not (headless or as_json):
        folder.open_log().close()  # Any fault in it is best told before the app opens.
        open_app(folder)
    asyncio.run(RunFeed(folder, ProgressLines(folder)).follow())
    conclude(folder, as_json=as_json)


@click.command()
@click.argument("run")
@output.json_option
def stop(run: str, as_json: bool) -> None:
    """Stop a run, and keep its results."""
    from teamrace.engine.race.control import stop_run

    folder = RunFolder.find(run)
    if folder.engine_alive():
        asyncio.run(stop_run(folder))
    else:
        output.tell("It was not running.")
    conclude(folder, as_json=as_json)


@click.command()
@click.argument("run")
@click.option("--events", is_flag=True, help="Every event, as JSON Lines.")
@click.option("--best", is_flag=True, help="The best answer, exactly as it was scored.")
@click.option("--scores", is_flag=True, help="CSV, with a row for each team.")
def export(run: str, events: bool, best: bool, scores: bool) -> None:
    """Print a run's events, best answer or scores."""
    if events + best + scores != 1:
        raise UserError("Say what to export.", "Give one of --events, --best and --scores.")
    folder = RunFolder.find(run)
    stdout = sys.stdout.buffer
    if events:
        with folder.open_log() as log:
            # Some programs end a line at these, which JSON need not escape.
            breaks = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
            stdout.writelines(f"{line.translate(breaks)}\n".encode() for line in log.lines())
    elif scores:
        stdout.write(results.scores_csv(folder.state()).encode())
    elif stdout.isatty():
        output.say(results.best_answer(folder, folder.state()).decode(errors="replace"))
    else:
        stdout.write(results.best_answer(folder, folder.state()))
    stdout.flush()


@click.command()
@output.json_option
def runs(as_json: bool) -> None:
    """List the runs, the latest first."""
    listed = [(entry, entry.folder.bytes_on_disk()) for entry in list_runs()]
    if as_json:
        output.print_json([entry.as_json() | {"bytes": size} for entry, size in listed])
    elif listed:
        rows = [(*wording.run_row(entry), format_bytes(size)) for entry, size in listed]
        output.print_table((*wording.RUN_COLUMNS, "on disk"), rows)
    else:
        output.say("There are no runs yet. `teamrace run labs --model tiny` starts one.")
