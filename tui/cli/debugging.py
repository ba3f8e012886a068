"""`debug`, `rescore` and `shell`: commands for getting a task right."""

import asyncio
from typing import Any

import click

from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui import wording
from teamrace.tui.cli import arguments, options, output
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.run import start
from teamrace.tui.cli.showing import require_terminal
from teamrace.tui.cli.terminal_prompter import TerminalPrompter
from teamrace.verifiers.common.errors import UserError


@click.command(cls=GroupedCommand)
@arguments.task
@options.for_a_new_run
def debug(**flags: Any) -> None:
    """Start one agent, paused, and step through its turns."""
    if not (flags["headless"] or flags["as_json"]):
        require_terminal("With --headless it waits, paused, for `teamrace attach`.")
    start(flags | {"team": [{"size": 1}], "debug": True})


@click.command()
@arguments.run
@click.option("--apply", is_flag=True, help="Make the new scores the ones that count.")
@options.moved_task
@options.trust
@output.json_option
def rescore(run: str, task: str | None, trust: bool | None, apply: bool, as_json: bool) -> None:
    """Score a run's submissions again, with the scorer as it is now."""
    from teamrace.engine.client.rescore_preview import Rescored, adopt, preview

    async def score() -> list[Rescored]:
        results = [result async for result in preview(folder, task, trust=bool(trust))]
        if apply:
            await adopt(folder, [result.now for result in results], task, trust=bool(trust))
        return results

    folder = RunFolder.find(run)
    results = TerminalPrompter(may_ask=False).with_consent(lambda: asyncio.run(score()))
    changed = [result for result in results if result.has_changed]
    if as_json:
        output.print_json([result.as_json() for result in results])
        return
    if changed:
        output.print_table(
            wording.RESCORE_COLUMNS, [wording.rescore_cells(r.before, r.now) for r in changed]
        )
    output.say(f"{len(changed):,} of {len(results):,} verdicts changed.")
    if changed:
        resume = wording.command("resume", folder)
        output.say(f"They count now. Go on: {resume}" if apply else "--apply makes them count.")


@click.command()
@arguments.run
@click.option("--team", type=int, default=1, metavar="K", help="[default: 1]")
@click.option("--agent", type=int, default=1, metavar="M", help="[default: 1]")
@options.trust
def shell(run: str, team: int, agent: int, trust: bool | None) -> None:
    """Open a shell in an agent's sandbox. It is logged, and marks the team as helped."""
    from teamrace.engine.client.agent_shell import open_shell

    if not output.has_terminal():
        raise UserError("A shell needs a terminal.", "Run it in one.")
    output.say("This is the agent's sandbox. `exit` leaves it.")
    folder = RunFolder.find(run)
    TerminalPrompter(may_ask=False).with_consent(
        lambda: asyncio.run(open_shell(folder, team, agent, trust=bool(trust)))
    )
