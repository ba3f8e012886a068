"""`runs`, `stop`, `rename`, `delete` and `prune`: look after the runs on this machine."""

import asyncio

import click

from teamrace.engine.record.listing import Entry, list_runs
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.units import format_bytes
from teamrace.tui import wording
from teamrace.tui.cli import arguments, output
from teamrace.tui.cli.shell_names import run_names
from teamrace.tui.cli.showing import conclude
from teamrace.verifiers.common.errors import UserError

_yes = click.option("--yes", is_flag=True, help="Do not ask first.")


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@output.json_option
def runs(words: tuple[str, ...], as_json: bool) -> None:
    """List the runs, the latest first.

    With words, only those that have them all in their name, status, task or model.
    """
    entries = list_runs()
    listed = [(e, e.folder.bytes_on_disk()) for e in entries if e.matches(" ".join(words))]
    if as_json:
        output.print_json([entry.as_json() | {"bytes": size} for entry, size in listed])
    elif listed:
        rows = [(*wording.run_row(e), format_bytes(size), _source(e)) for e, size in listed]
        last = "from" if any(row[-1] for row in rows) else ""
        output.print_table((*wording.RUN_COLUMNS, "on disk", last), rows)
    elif entries:
        output.say(f"No run has those words. Without them, it lists {len(entries):,}.")
    else:
        output.say("There are no runs yet. `teamrace run labs --model tiny` starts one.")


def _source(entry: Entry) -> str:
    return entry.state.parent.source if entry.state and entry.state.parent else ""


@click.command()
@arguments.run
@output.json_option
def stop(run: str, as_json: bool) -> None:
    """Stop a run, and keep its results."""
    from teamrace.engine.client.control import stop_run

    folder = RunFolder.find(run)
    if folder.engine_alive():
        asyncio.run(stop_run(folder))
    else:
        output.tell("It was not running.")
    conclude(folder, as_json=as_json)


@click.command()
@arguments.run
@click.argument("name")
def rename(run: str, name: str) -> None:
    """Give a run that is not live another name."""
    from teamrace.engine.client.housekeeping import rename_run

    output.say(f"It is now {rename_run(RunFolder.find(run), name).path}")


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True, shell_complete=run_names)
@_yes
def delete(names: tuple[str, ...], yes: bool) -> None:
    """Delete runs, with their logs and answers, for good."""
    from teamrace.engine.client.housekeeping import delete_run, what_stays

    folders = [*dict.fromkeys(map(RunFolder.find, names))]
    if live := next((folder for folder in folders if folder.engine_alive()), None):
        raise UserError(f"{live.handle} is running.", "`teamrace stop` ends it.")
    for folder in folders:
        output.say(f"{folder.path}  {format_bytes(folder.bytes_on_disk())}")
    _confirm("Delete for good?", yes=yes)
    for folder in folders:
        if others := delete_run(folder):
            output.warn(what_stays(folder, others))
    output.say("Deleted.")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also converted models, and builds.")
@_yes
def prune(everything: bool, yes: bool) -> None:
    """Empty teamrace's cache. All in it is made again when it is needed."""
    from teamrace.engine.client import housekeeping

    if not (found := housekeeping.caches(everything=everything)):
        output.say("There is nothing to prune.")
        return
    rows = [(format_bytes(cache.bytes), cache.holds, str(cache.path)) for cache in found]
    output.print_table(("size", "holds", "folder"), rows)
    _confirm("Remove these?", yes=yes)
    housekeeping.prune(found)
    output.say(f"Removed {format_bytes(sum(cache.bytes for cache in found))}.")


def _confirm(question: str, *, yes: bool) -> None:
    if not yes and not output.has_terminal():
        raise UserError("Nothing was removed, as there is no terminal to ask on.", "Add --yes.")
    if not yes:
        click.confirm(question, err=True, abort=True)
