"""`attach`, `replay`, `demo` and `share`: ways to watch."""

import asyncio
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from teamrace.engine.config.broker_address import BrokerAddress
from teamrace.engine.record import results
from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui import wording
from teamrace.tui.cli import arguments, options, output
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.progress_lines import ProgressLines
from teamrace.tui.cli.showing import open_app, require_terminal, watch
from teamrace.verifiers.common.errors import UserError


@click.command()
@arguments.run_or_latest
@click.option("--broker", metavar="mqtt://HOST:PORT", help="Watch through it, without the folder.")
@click.option("--token", envvar="TEAMRACE_TOKEN", help="With --broker: the right to give commands.")
@options.display
def attach(
    run: str | None, broker: str | None, token: str | None, headless: bool, as_json: bool
) -> None:
    """Watch a run, by default the latest. With --broker, RUN is its id or its task."""
    if broker:
        _watch_from_afar(broker, run, token, headless=headless, as_json=as_json)
    watch(arguments.named_or_latest(run), headless=headless, as_json=as_json)


def _watch_from_afar(
    url: str, run: str | None, token: str | None, *, headless: bool, as_json: bool
) -> NoReturn:
    from teamrace.engine.viewing.remote_feed import RemoteFeed, find_run

    try:
        broker = BrokerAddress.parse(url)
    except ValueError as error:
        raise UserError("--broker is not a broker's address.", f"{error}.") from None
    run_id = asyncio.run(find_run(broker, run))
    if output.has_terminal() and not (headless or as_json):
        open_app(RemoteFeed(broker, run_id, token))
    asyncio.run((feed := RemoteFeed(broker, run_id, token, ProgressLines(None))).follow())
    if not (feed.state and feed.state.ended):
        raise UserError("The run's engine has gone silent.", "Check it, and its broker.")
    if as_json:
        output.print_json(results.summary(RunFolder(feed.state.paths.run or Path()), feed.state))
    else:
        ending = f"The run {feed.state.status}. {feed.state.reason}"
        output.say("\n".join([ending, wording.best(feed.state), *wording.checked(feed.state)]))
    sys.exit(feed.state.status == "failed")


@click.command()
@arguments.run
@output.json_option
def share(run: str, as_json: bool) -> None:
    """Print the command that watches a live run without its folder, read-only."""
    folder = RunFolder.find(run)
    if not (folder.engine_alive() and (contact := folder.contact())):
        raise UserError(f"{folder.handle} is not running.", "A copy of its folder can be replayed.")
    if as_json:
        output.print_json({"command": wording.how_to_watch(contact), "token": contact.token})
        return
    output.say(wording.how_to_watch(contact))
    output.tell(f"To allow commands too, add --token={contact.token}")


@click.command()
@arguments.run_or_latest
@click.option("--speed", type=click.FloatRange(0.01, 100_000), metavar="N", help="Times real time.")
@click.option("--length", metavar="5m", help="Fit it into this time, pausing at each new best.")
@click.option("--present", is_flag=True, help="With an opening card, captions and the story.")
def replay(run: str | None, speed: float | None, length: str | None, present: bool) -> None:
    """Play a run back in the live screens, by default the latest."""
    from teamrace.engine.viewing.replay_feed import ReplayFeed, length_in_seconds

    if speed and length is not None:
        raise UserError("--speed and --length both set the pace.", "Give one of them.")
    seconds = None if length is None else length_in_seconds(length)
    open_app(ReplayFeed(arguments.named_or_latest(run), speed, seconds), is_presented=present)


@click.command(cls=GroupedCommand)
@click.option("--live", is_flag=True, help="Race your own model, set for a ten-minute talk.")
@arguments.task
@options.for_a_new_run
def demo(live: bool, **flags: Any) -> None:
    """Watch teams collaborate. It needs no download, unless it is --live.

    `teamrace demo --live --help` lists the flags of a live one.
    """
    from teamrace.tui.demo import LIVE_SETTINGS, demo_feed

    if live:
        from teamrace.tui.cli.run import start

        start(flags, defaults=LIVE_SETTINGS, is_presented=True)
    if any(flags.values()):
        raise UserError("The recorded demonstration has no settings.", "Add --live.")
    require_terminal("`teamrace demo --live` works without one.")
    open_app(demo_feed(), is_presented=True)
