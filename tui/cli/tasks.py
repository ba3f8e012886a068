"""`verify`, and `tasks` with its subcommands."""

import asyncio
import contextlib
import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tui import wording
from teamrace.tui.cli import output
from teamrace.tui.cli.flags import flag_name, given_settings, no_sandbox_option, task_options
from teamrace.tui.cli.grouped_help import GroupedCommand
from teamrace.tui.cli.shell_names import task_names
from teamrace.tui.cli.terminal_prompter import TerminalPrompter
from teamrace.verifiers.check_words import check_sentences, evidence_as_json, memory_sentence
from teamrace.verifiers.checks import or_less_protected
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten
from teamrace.verifiers.common.toml_file import validated
from teamrace.verifiers.verdict import Verdict

if TYPE_CHECKING:
    from teamrace.tasks.preparing.collection import Listed


@click.command(cls=GroupedCommand)
@click.argument("task", shell_complete=task_names)
@click.argument("file", type=click.Path(readable=False, allow_dash=True))
@task_options
@no_sandbox_option
@output.json_option
def verify(file: str, no_sandbox: bool, as_json: bool, **flags: Any) -> None:
    """Score one answer: a file, a folder, a patch, or - for stdin.

    Exits 0 if it is valid, 1 if it is invalid, and 2 if it could not be judged.
    """
    from teamrace.engine.client.verifying import judge_file

    less_protected = False
    try:
        source = sys.stdin.buffer if file == "-" else file
        prompter = TerminalPrompter(may_ask=False)
        verdict, task = judge_file(
            _choice(flags), source, sandbox=not no_sandbox, prompter=prompter
        )
        less_protected = task.manifest.less_protected
    except UserError as error:
        verdict = Verdict(outcome="failure", feedback=str(error))
    if verdict.printed:
        output.tell(f"The scorer printed:\n{verdict.printed}")
    checks = or_less_protected(verdict.checks, less_protected=verdict.valid and less_protected)
    before = verdict.record.scoring.memory if verdict.record and verdict.record.scoring else 0
    if verdict.outcome == "failure":
        output.tell(f"Error: {verdict.feedback}", "red")
    if as_json:
        output.print_json(
            {
                "valid": verdict.valid,
                **verdict.model_dump(include={"outcome", "score", "feedback", "values"}),
                **verdict.model_dump(include={"baseline", "gain"}),
                "less_protected": less_protected,
                **evidence_as_json(checks, before, verdict.memory),
            }
        )
    elif verdict.outcome != "failure":
        ruling = f"Valid. Score: {verdict.score!r}" if verdict.valid else "Invalid."
        lines = [ruling, verdict.feedback, verdict.touches]
        if verdict.gain:
            lines.append(
                f"Against the baseline's {wording.score(verdict.baseline)}: {verdict.gain}."
            )
        if verdict.valid:
            lines += [memory_sentence(before, verdict.memory), *check_sentences(checks)]
        output.say("\n".join(filter(None, lines)))
    sys.exit({"valid": 0, "invalid": 1, "failure": 2}[verdict.outcome])


def _choice(flags: dict[str, Any]) -> TaskChoice:
    from teamrace.engine.client.verifying import without_need_of_goal

    return without_need_of_goal(validated(TaskChoice, given_settings(flags), flag_name))


class _TasksGroup(click.Group):
    """A first word that is no subcommand is a folder to list."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return super().resolve_command(ctx, args if args[0] in self.commands else ["list", *args])


@click.group(cls=_TasksGroup, invoke_without_command=True, subcommand_metavar="[FOLDER | COMMAND]")
@output.json_option
@click.pass_context
def tasks(context: click.Context, as_json: bool) -> None:
    """List the built-in tasks or those in FOLDER, write a new one, or check some."""
    if context.invoked_subcommand is None:
        _list(None, as_json)


@tasks.command("list", hidden=True)
@click.argument("folder")
@output.json_option
@click.pass_context
def list_folder(context: click.Context, folder: str, as_json: bool) -> None:
    _list(folder, as_json or bool(context.parent and context.parent.params["as_json"]))


@tasks.command()
@click.argument("name")
@output.json_option
def new(name: str, as_json: bool) -> None:
    """Write a small working task into the folder NAME."""
    from teamrace.tasks.loading.built_in import built_in_names
    from teamrace.tasks.loading.new_task import write_new_task

    folder = write_new_task(name)
    if as_json:
        output.print_json({"task": str(folder.absolute())})
        return
    is_taken = str(folder).lower().replace("_", "-") in built_in_names()
    word = shlex.quote(f"./{folder}" if is_taken else str(folder))
    output.say(
        f"Wrote a working task to {folder}. Make it yours:\n"
        "  task.md              what agents read\n"
        "  score.py             how an answer is scored\n"
        "  task.toml            whether a higher or a lower score is better\n"
        "  starter/answer.json  a valid answer, which agents start from\n"
        f"Check it: teamrace tasks check {word}\n"
        f"Race:     teamrace run {word}"
    )


@tasks.command(cls=GroupedCommand)
@click.argument("names", metavar="[TASK]...", nargs=-1, shell_complete=task_names)
@task_options
@no_sandbox_option
@output.json_option
def check(names: tuple[str, ...], no_sandbox: bool, as_json: bool, **flags: Any) -> None:
    """Try tasks without a model; by default, all the built-in ones.

    Exits 1 if one has a problem.
    """
    from teamrace.tasks.loading.built_in import built_in_names
    from teamrace.tasks.preparing.check import check_task
    from teamrace.verifiers.sandbox.availability import require_sandbox

    if not no_sandbox:
        asyncio.run(require_sandbox())
    choices = [_choice(flags | {"task": name}) for name in names or built_in_names()]
    _ask_once(choices, confined=not no_sandbox)
    reports = []
    for choice in choices:
        checking = check_task(choice, confined=not no_sandbox, tell=output.tell)
        reports.append(report := asyncio.run(checking))
        if not as_json:
            output.say(f"{report.task}: {report.status}")
            for level, text in report.findings:
                output.say_marked(level, "", text)
    if as_json:
        output.print_json([report.as_json() for report in reports])
    sys.exit(any(report.status == "failed" for report in reports))


def _ask_once(choices: list[TaskChoice], *, confined: bool) -> None:
    """A task that cannot be read, or that wants credentials, says so in its own report."""
    from teamrace.tasks.loading.catalogue import choose_task
    from teamrace.tasks.preparing.wishes import wishes_of

    wishing = []
    for choice in choices:
        with contextlib.suppress(UserError):
            if wishes_of(task := choose_task(choice), confined=confined):
                wishing.append(task)
    TerminalPrompter(may_ask=False).obtain_consent(wishing, confined=confined)


def _list(folder: str | None, as_json: bool) -> None:
    from teamrace.tasks.preparing.collection import list_tasks

    found = list_tasks(folder)
    if as_json:
        output.print_json([*map(_as_json, found)])
    elif folder:
        rows = [
            (
                each.label,
                each.task.origin if each.task else "",
                shorten(wording.about_task(each), 90),
            )
            for each in found
        ]
        output.print_table(("task", "format", ""), rows)
        ready = sum(not each.problem for each in found)
        output.say(f"\n{ready} of {len(found)} lack nothing that can be seen from their files.")
        output.say(f"`teamrace tasks check {shlex.quote(found[0].name)}` tries one.")
    else:
        _print_built_in(found)


def _print_built_in(found: list["Listed"]) -> None:
    rows = [
        (
            task.name,
            " ".join(f"{name}={value}" for name, value in task.params.items()),
            task.manifest.goal,
            wording.score(task.best_known.score if task.best_known else None),
            "unavailable: see below" if each.problem else task.manifest.summary,
        )
        for each in found
        if (task := each.task)
    ]
    output.print_table(("task", "params", "goal", "best known", ""), rows)
    for error in filter(None, (each.problem for each in found)):
        output.say(str(error))


def _as_json(listed: "Listed") -> dict[str, object]:
    task, problem = listed.task, listed.problem
    return {
        "task": listed.name,
        "format": task and task.origin,
        "goal": task and task.manifest.goal,
        "params": task and task.params,
        "best_known": task and task.best_known and task.best_known.score,
        "summary": task and task.manifest.summary,
        "available": not problem,
        "reason": problem and problem.cause,
        "install": task and task.manifest.install,
    }
