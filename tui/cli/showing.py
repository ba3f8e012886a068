"""Show a run: in the app, or as progress lines and a result."""

import asyncio
import contextlib
import sys
from typing import TYPE_CHECKING, NoReturn

from teamrace.engine.record import results
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.state import RunState
from teamrace.tui import wording
from teamrace.tui.cli import output
from teamrace.tui.cli.progress_lines import ProgressLines
from teamrace.verifiers.common.errors import UserError

if TYPE_CHECKING:
    from teamrace.engine.analysis.report import Report
    from teamrace.engine.viewing.feed import Feed


def require_terminal(
    otherwise: str = "`teamrace run` and `teamrace export` work without one.",
) -> None:
    if not output.has_terminal():
        raise UserError("The app needs a terminal.", otherwise)


def open_app(source: "RunFolder | Feed | None", *, is_presented: bool = False) -> NoReturn:
    from teamrace.tui.app import TeamraceApp

    require_terminal()
    app = TeamraceApp(source, is_presented=is_presented)
    app.run()
    if app.return_code or not app.folder:
        sys.exit(app.return_code)
    conclude(app.folder, as_json=False)


def watch(folder: RunFolder, *, headless: bool, as_json: bool) -> NoReturn:
    from teamrace.engine.viewing.folder_feed import FolderFeed

    if output.has_terminal() and not (headless or as_json):
        folder.open_log().close()  # Any fault in it is best told before the app opens.
        open_app(folder)
    asyncio.run(FolderFeed(folder, ProgressLines(folder)).follow())
    conclude(folder, as_json=as_json)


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
    report = _report_of(folder, state) if state.config.is_comparison else None
    if report and not as_json:
        from teamrace.tui.report.terminal import print_report

        print_report(report)
        output.say("")
    if as_json:
        output.print_json(
            results.summary(folder, state) | ({"report": report.as_json()} if report else {})
        )
    elif state.status != "failed" or state.spent.turns:
        ending = "" if state.status == "failed" else f"The run {state.status}. {state.reason}\n"
        output.say("\n".join([ending + wording.best(state), *wording.checked(state)]))
        output.say(f"Spent:  {wording.spending(state.spent)}")
        if result := state.board.result:
            output.say(f"Answer: {folder.path / result.file}")
            _say_how_it_was_found(folder, state)
        if apply := wording.how_to_apply(folder, state):
            output.say(f"Patch:  {wording.what_it_touches(folder, state)}\nApply:  {apply}")
        if wording.can_combine(state) and result is not state.board.combined:
            why = "joins the teams' gains, and drops what gains nothing"
            output.say(f"Next:   {wording.command('combine', folder)}  # {why}")
        output.say(f"Story:  {wording.command('export', folder)} --story")
        output.say(f"Run:    {folder.path}")
        if state.config.drafting and state.winner:
            output.say(f"Review: {wording.command('resume', folder)}")
    if state.status != "finished" and not as_json:
        output.say(f"Go on:  {wording.command('resume', folder)}")
    sys.exit(1 if state.status == "failed" else 0)


def _say_how_it_was_found(folder: RunFolder, state: RunState) -> None:
    from teamrace.engine.viewing.shown_answers import finding_of

    finding = finding_of(folder, state)
    if not (finding and (program := finding.program)):
        return
    if program.is_inline:
        output.say("Found:  by a command, which the story shows")
    else:
        export = f"{wording.command('export', folder)} --files FOLDER"
        output.say(f"Found:  by {', '.join(program.files)}. To get the files: {export}")


def _report_of(folder: RunFolder, state: RunState) -> "Report | None":
    from teamrace.engine.analysis.evidence import from_runs
    from teamrace.engine.analysis.report import make_report

    with contextlib.suppress(UserError):  # No team has finished.
        return make_report(from_runs([(folder, state)]), None)
    return None
