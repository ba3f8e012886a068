"""`run` and `resume`: turn flags into a config, get the model, and start the engine."""

import asyncio
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import click

from teamrace.engine.config.config_file import build_config
from teamrace.engine.record.events import BY_A_PERSON
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.series_folder import SeriesFolder
from teamrace.tui.cli import arguments, options, output
from teamrace.tui.cli.flags import flag_name, flags_for, given_settings
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.progress_lines import ProgressLines
from teamrace.tui.cli.shell_names import run_names
from teamrace.tui.cli.showing import conclude, open_app, watch
from teamrace.tui.cli.terminal_prompter import TerminalPrompter
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.client.earlier_run import EarlierRun
    from teamrace.engine.run.engine_start import Launch


@click.command(cls=GroupedCommand)
@arguments.task
@flags_for("teams")
@click.option(
    "--from",
    "earlier",
    metavar="RUN",
    help="Start from this run's best and settings.",
    shell_complete=run_names,
)
@click.option(
    "--from-team", type=int, metavar="K", help="With --from: start from this team's best."
)
@click.option("--from-submission", type=int, metavar="N", help="Or from that team's submission N.")
@click.option("--hint", metavar="TEXT", help="With --from: tell every agent this.")
@options.for_a_new_run
def run(
    earlier: str | None,
    from_team: int | None,
    from_submission: int | None,
    hint: str | None,
    **flags: Any,
) -> None:
    """Start a run. TASK is a built-in name, a task folder, or a git repository.

    The first budget that is reached ends it.
    """
    from teamrace.engine.client.earlier_run import earlier_run

    def name_of(key: str) -> str:
        return "--from" if key == "start_from" else flag_name(key)

    start(flags, earlier_run(earlier, from_team, from_submission, hint, name_of))


@click.command(cls=GroupedCommand)
@arguments.run
@options.budget
@click.option("--finish", is_flag=True, default=None, help="Only grade it, as if its time were up.")
@options.moved_task
@options.trust
@flags_for("alert")
@options.placement
@options.display
def resume(run: str, headless: bool, as_json: bool, **flags: Any) -> None:
    """Go on with a run that was stopped, killed or paused, or that has finished.

    A budget is the new total, or after a +, an amount to add: --time +2h.
    """
    from teamrace.engine.client.resuming import NothingLeftError, prepare_resume

    prompter = TerminalPrompter(may_ask=False)
    if series := SeriesFolder.find(run):
        from teamrace.tui.cli.series_commands import see_through

        see_through(series, given_settings(flags), prompter, as_json=as_json)
    folder = RunFolder.find(run)
    try:
        launch = prepare_resume(folder, given_settings(flags), flag_name, prompter)
    except NothingLeftError as error:
        output.warn(str(error))
        _finish_if_draft(folder, None, headless=headless, as_json=as_json)
        conclude(folder, as_json=as_json)
    if not launch:
        watch(folder, headless=headless, as_json=as_json)
    _finish_if_draft(folder, launch, headless=headless, as_json=as_json)
    _race(launch, headless=headless, as_json=as_json)


def _finish_if_draft(
    folder: RunFolder, launch: "Launch | None", *, headless: bool, as_json: bool
) -> None:
    if folder.state().config.drafting:
        from teamrace.tui.cli.draft_command import finish_draft

        finish_draft(folder, launch, is_unasked=headless, as_json=as_json)


def start(
    flags: dict[str, Any],
    earlier: "EarlierRun | None" = None,
    defaults: dict[str, Any] | None = None,
    tasks: Sequence[str] = (),
    *,
    is_presented: bool = False,
) -> NoReturn:
    """`flags` are those of `options.for_a_new_run`, and any further settings.

    With several `tasks`, each gets a run of its own.
    """
    from teamrace.engine.client.found_commands import NeedsBenchmarkError
    from teamrace.engine.client.new_run import prepare_run

    out, yes, headless, as_json = (flags.pop(key) for key in ("out", "yes", "headless", "as_json"))
    file = flags.pop("file")
    settings = (defaults or {}) | given_settings(flags)
    if "task" not in settings and not (file or earlier):
        raise UserError(
            "No task was named.", "Try `teamrace run labs`; `teamrace tasks` lists more."
        )
    inherited = earlier.folder.state().config if earlier else None
    config = build_config(settings, flag_name, file, inherited)
    prompter = TerminalPrompter(may_ask=output.has_terminal() and not yes, yes=yes)
    if len(tasks) > 1:
        from teamrace.engine.client.series import plan_series
        from teamrace.tui.cli.series_commands import see_through

        series = plan_series(config, tasks, out, prompter)
        see_through(series, config.secret_settings(), prompter, as_json=as_json)
    try:
        launch = prepare_run(config, prompter, out, earlier)
    except NeedsBenchmarkError as need:
        from teamrace.tui.cli.draft_command import draft_benchmark

        draft_benchmark(need, config, prompter, may_ask=not (yes or as_json))
        launch = prepare_run(config, prompter, out, earlier)
    _race(launch, headless=headless, as_json=as_json, is_presented=is_presented)


def _race(
    launch: "Launch", *, headless: bool, as_json: bool, is_presented: bool = False
) -> NoReturn:
    """Without the app, the engine runs in this process, so that a signal reaches it."""
    from teamrace.engine.client.launch import start_detached
    from teamrace.engine.run.engine_start import run_here

    folder = RunFolder(launch.folder)
    if output.has_terminal() and not (headless or as_json):
        if is_presented:  # The opening card continues it.
            folder.amend([BY_A_PERSON])
        open_app(start_detached(launch), is_presented=is_presented)
    asyncio.run(run_here(launch, ProgressLines(folder)))
    os.close(launch.lock)
    conclude(folder, as_json=as_json)
