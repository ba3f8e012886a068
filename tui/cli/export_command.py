"""`export`: take results out of a run."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from teamrace.engine.analysis.score_files import scores_csv
from teamrace.engine.record import results
from teamrace.engine.record.log import DamagedLogError
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.record.salvage import salvage
from teamrace.tui.cli import arguments, options, output
from teamrace.verifiers.common.errors import UserError


@click.command()
@arguments.run_or_latest
@click.option("--story", is_flag=True, help="What happened, as one web page.")
@click.option("--best", is_flag=True, help="The best answer. For a repository, a patch.")
@click.option(
    "--files",
    type=click.Path(path_type=Path, readable=False),
    metavar="FOLDER",
    help="Write the files that made it, as they were then.",
)
@click.option("--branch", metavar="NAME", help="For a repository: commit it on a new branch.")
@click.option("--pr", is_flag=True, help="For a repository: a pull request's text, as Markdown.")
@click.option(
    "--as-scored",
    is_flag=True,
    help="With --branch or --pr: the whole patch on the race's commit, with no new measuring.",
)
@click.option(
    "--team", "teams", type=int, multiple=True, metavar="K", help="Take this team's best instead."
)
@options.trust
@click.option("--scores", is_flag=True, help="CSV, with a row for each team.")
@click.option("--events", is_flag=True, help="Every event, as JSON Lines.")
def export(
    run: str | None,
    story: bool,
    best: bool,
    files: Path | None,
    branch: str | None,
    pr: bool,
    as_scored: bool,
    teams: tuple[int, ...],
    trust: bool | None,
    scores: bool,
    events: bool,
) -> None:
    """Give a run's story, best answer, scores or events. By default, the latest run's."""
    has_proposal = pr or branch is not None
    places = (files is not None) + has_proposal
    if events + scores + story + (places or best) != 1 or (best and pr):
        raise UserError(
            "Say what to export.",
            "Give one of --story, --best, --files, --branch, --pr, --scores and --events.",
        )
    if len(teams) > 1:
        raise UserError(
            "--team is given more than once, and an export has one answer.",
            "Keep one. `teamrace combine` joins the gains of a repository's teams.",
        )
    team = teams[0] if teams else None
    if team is not None and not (best or places):
        raise UserError("--team chooses a best answer.", "Add --best, --files, --branch or --pr.")
    if as_scored and not has_proposal:
        raise UserError("--as-scored is for a branch or its text.", "Add --branch or --pr.")
    folder, stdout = arguments.named_or_latest(run), sys.stdout.buffer
    if events:
        # Some programs end a line at these, which JSON need not escape.
        breaks = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
        stdout.writelines(f"{line.translate(breaks)}\n".encode() for line in _event_lines(folder))
    elif scores:
        stdout.write(scores_csv(folder.state()).encode())
    elif story:
        _export_story(folder)
    elif files is not None:
        _write_files(folder, team, files)
    elif has_proposal:
        _propose(folder, team, branch, pr=pr, as_scored=as_scored, trust=bool(trust))
    elif stdout.isatty():
        output.say(results.best_answer(folder, folder.state(), team).decode(errors="replace"))
    else:
        _write_best(folder, team)
    stdout.flush()


def _export_story(folder: RunFolder) -> None:
    """A terminal is no place for a web page, so there it goes to a new file."""
    from teamrace.engine.viewing.story import story_of
    from teamrace.tui.new_file import write_new_file
    from teamrace.tui.story.web_page import story_page

    page = story_page(story_of(folder, folder.state())).encode()
    if sys.stdout.isatty():
        output.say(f"Wrote {write_new_file(f'story-{folder.path.name}', '.html', page)}")
    else:
        sys.stdout.buffer.write(page)


def _write_best(folder: RunFolder, team: int | None) -> None:
    from teamrace.engine.client.exporting import export_answer

    state = folder.state()
    answer, remarks = export_answer(folder, state, results.best_of(folder, state, team))
    sys.stdout.buffer.write(answer)
    for remark in remarks:
        output.warn(remark)


def _write_files(folder: RunFolder, team: int | None, files: Path) -> None:
    from teamrace.engine.client.exporting import export_files

    best = results.best_of(folder, state := folder.state(), team)
    remarks = export_files(folder, state, best, files.expanduser())
    output.say(f"Wrote the files of {results.author_of(state, best)} to {files}")
    for remark in remarks:
        output.warn(remark)


def _propose(
    folder: RunFolder,
    team: int | None,
    branch: str | None,
    *,
    pr: bool,
    as_scored: bool,
    trust: bool,
) -> None:
    """With `pr`, stdout has the text alone."""
    from teamrace.engine.client.exporting import export_proposal
    from teamrace.tui.cli.terminal_prompter import TerminalPrompter

    prompter = TerminalPrompter(may_ask=False)
    text, remarks = export_proposal(
        folder, team, branch, prompter, as_scored=as_scored, trust=trust
    )
    if branch is not None:
        repository = folder.state().config.task
        made = f"The branch {branch} of {repository} has the patch. Nothing else changed."
        (output.tell if pr else output.say)(made)
    if pr:
        sys.stdout.buffer.write(text.encode())
    for remark in remarks:
        output.warn(remark)


def _event_lines(folder: RunFolder) -> Iterator[str]:
    count, lost = 0, list[int]()
    try:
        with folder.open_log() as log:
            for line in log.lines():
                if not line.endswith("}") or "\0" in line:  # SQLite cannot tell a zeroed end.
                    raise DamagedLogError("", "")
                count += 1
                yield line
    except DamagedLogError:
        for line in salvage(folder.log_file, count, lost):
            count += 1
            yield line
        which = f", from {lost[0]} to {lost[-1]}" if lost else ""
        text = f"{count:,} events were recovered, and {len(lost):,} are lost{which}"
        output.warn(f"The log is damaged. {text}. Any at its very end may be lost too.", loud=True)
