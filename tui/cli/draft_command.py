"""`draft`: have an agent write a task, and ask the user about it."""

import asyncio
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from teamrace.engine.client.draft_review import Draft, Review, accept_unasked
from teamrace.engine.client.found_commands import NeedsBenchmarkError
from teamrace.engine.client.new_benchmark import prepare_benchmark_draft
from teamrace.engine.client.new_draft import (
    DRAFT_SETTINGS,
    absolute,
    draft_config,
    order_problem,
    prepare_draft,
)
from teamrace.engine.client.run_handle import RunFailedError
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.engine_start import Launch, run_here
from teamrace.tasks.finding.chosen_commands import as_flags
from teamrace.tui import wording
from teamrace.tui.cli import output
from teamrace.tui.cli.flags import flag_name, flags_of_keys, given_settings
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.progress_lines import DraftLines
from teamrace.tui.cli.terminal_prompter import TerminalPrompter
from teamrace.tui.editor import edit_files
from teamrace.verifiers.common.errors import UserError

_QUESTION = "Press enter to {}, e to edit the files or q to quit. Or say what to change"
_ACCEPT = ("", "a", "y", "yes", "ok", "accept")
_EDIT = ("e", "edit")
_GRANTS = ("packages", "setup", "read_only", "env", "gpu")
_QUIT = ("q", "quit", "n", "no")


@click.command(cls=GroupedCommand)
@click.argument("sentence")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False))
@click.option("--out", required=True, metavar="FOLDER", help="The new task's folder.")
@flags_of_keys(DRAFT_SETTINGS)
@click.option("--config", "file", type=Path, metavar="FILE", help="Take its budget and model.")
@click.option("--yes", is_flag=True, help="Download the model and accept the draft, unasked.")
@click.option("--headless", is_flag=True, help="Accept the draft unasked, even on a terminal.")
@output.json_option
def draft(sentence: str, paths: tuple[str, ...], out: str, file: Path | None, **flags: Any) -> None:
    """Have an agent write a task from your words and files.

    The agent gets copies of the files. Once its draft passes `tasks check`, you are shown what
    it scores and what it refuses. Exits 1 if no draft passed.
    """
    yes = flags.pop("yes")
    headless = flags.pop("headless")
    as_json = flags.pop("as_json")
    order = order_problem(sentence, paths, out)
    if " " not in sentence and paths and not os.path.lexists(order.paths[0]):
        raise UserError(
            f"There is no file or folder {paths[0]}.", "Put the whole description in quotes."
        )
    config = draft_config(order, given_settings(flags), flag_name, file)
    launch = prepare_draft(config, TerminalPrompter(may_ask=output.has_terminal() and not yes))
    finish_draft(RunFolder(launch.folder), launch, is_unasked=yes or headless, as_json=as_json)


def finish_draft(
    folder: RunFolder, launch: Launch | None, *, is_unasked: bool, as_json: bool
) -> NoReturn:
    """`launch` is None if the agent has nothing to do."""
    may_ask = output.has_terminal() and not (is_unasked or as_json)
    try:
        written = settle_draft(folder, launch, may_ask=may_ask)
    except RunFailedError as error:
        output.tell(f"Error: {error}", "red")
        if as_json:
            output.print_json({"error": str(error), "run": str(folder.path)})
        sys.exit(1)
    if as_json:
        output.print_json(
            {
                "task": str(written.path),
                "summary": written.summary,
                "starter_score": written.starter_score,
                "run": str(folder.path),
                "usage": written.run.usage.model_dump(),
            }
        )
        sys.exit(0)
    if not may_ask:
        output.say(f"{written.summary}\n")
    output.say(f"Wrote: {written.path}\nSpent: {wording.spending(written.run.usage)}")
    output.say(f"Race:  {race_command(folder.state().config, written.path)}")
    sys.exit(0)


def race_command(config: RunConfig, written: Path) -> str:
    """The command that races on an accepted draft. Grants are never saved, so it repeats them."""
    words = [str(written)]
    if (order := config.drafting) and order.kind == "benchmark":
        grants = {key: value for key, value in order.race.items() if key in _GRANTS and value}
        words = [*order.paths, "--goal", order.sentence]
        words += [word for flag in as_flags(grants) for word in flag]
    words += [word for server in config.server for word in ("--server", server)]
    words += ["--model", config.model] if config.model else []
    return shlex.join(["teamrace", "run", *words])


def draft_benchmark(
    need: NeedsBenchmarkError, race: RunConfig, prompter: TerminalPrompter, *, may_ask: bool
) -> None:
    """Once it is accepted, it is saved for the race's goal."""
    launch = prepare_benchmark_draft(need, race, prompter)
    written = settle_draft(RunFolder(launch.folder), launch, may_ask=may_ask)
    if not may_ask:
        output.tell(f"\n{written.summary}\n")
    output.tell(f"Wrote: {written.path}\nSpent: {wording.spending(written.run.usage)}")


def settle_draft(folder: RunFolder, launch: Launch | None, *, may_ask: bool) -> Draft:
    """Let the agent work, and write its folder. Raises RunFailedError if there is no draft."""
    while True:
        if launch:
            asyncio.run(run_here(launch, DraftLines(folder)))
            os.close(launch.lock)
        if not may_ask:
            return accept_unasked(folder)
        outcome = _ask_about(Review(folder))
        if isinstance(outcome, Draft):
            return outcome
        launch = outcome


def _ask_about(review: Review) -> Draft | Launch:
    if review.lacks_change:
        output.warn(f"{review.unfinished('Your change is not made.')} This is the draft before it.")
    output.say(f"\n{review.verdict.feedback}\n")
    while True:
        question = _QUESTION.format(
            "accept" if review.verdict.valid else "accept it though it fails"
        )
        reply = click.prompt(question, default="", show_default=False).strip()
        if reply.lower() in _QUIT:
            output.say(
                f"Nothing was written. Come back: {wording.command('resume', review.folder)}"
            )
            sys.exit(1)
        if reply.lower() in _ACCEPT:
            return _accept(review)
        if reply.lower() not in _EDIT:
            return review.ask_for_change(reply, flag_name, TerminalPrompter(may_ask=True))
        try:
            edit_files(review.editable_copy())
        except UserError as error:
            output.tell(f"Error: {error}", "red")
        else:
            review.check_edits()
            output.say(f"\n{review.verdict.feedback}\n")


def _accept(review: Review) -> Draft:
    out = review.out
    while True:
        try:
            return review.accept(out)
        except (UserError, OSError) as error:
            output.tell(f"Error: {error}", "red")
            out = Path(absolute(click.prompt("Folder")))
