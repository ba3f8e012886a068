"""The flags that say what a task is. `run`, `verify` and `tasks check` share them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

from teamrace.verifiers.errors import UserError

Command = TypeVar("Command", bound=Callable[..., None])

no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Run agents' code unprotected.")

_FLAGS = {"params": "--param", "limits": "--limit", "packages": "--package", "arm": "--arm"}


def _many(flag: str, name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


def _switch(flags: str, text: str) -> Callable[[Any], Any]:
    return click.option(flags, is_flag=True, default=None, help=text)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


task_options = together(
    _many("--param", "params", "NAME=VALUE", "Set one of the task's parameters."),
    click.option("--goal", metavar="TEXT", help="Repository: what agents are to do."),
    click.option(
        "--check", multiple=True, metavar="COMMAND", help="Repository: it must pass first."
    ),
    click.option(
        "--score", multiple=True, metavar="COMMAND", help="Repository: it prints the score last."
    ),
    click.option(
        "--time-command",
        multiple=True,
        metavar="COMMAND",
        help="Repository: the score is its time.",
    ),
    _switch("--minimize", "Repository: a lower score is better."),
    _many("--protect", "protect", "PATH", "Repository: files that no patch may change."),
    _switch(
        "--protect-tests/--no-protect-tests", "Repository: protect test files.  [default: yes]"
    ),
    _many("--read-only", "read_only", "PATH", "Commands may read it."),
    _many("--env", "env", "NAME[=VALUE]", "Commands get this variable."),
    _many("--package", "packages", "NAME", "Install it for commands."),
    click.option(
        "--setup", multiple=True, metavar="COMMAND", help="Run once in a copy, outside the sandbox."
    ),
    _switch("--gpu", "Commands may use the GPU."),
    _many("--limit", "limits", "NAME=VALUE", "Change a command's limit, such as seconds."),
    _switch("--timed/--not-timed", "Score one at a time.  [default: if the score varies]"),
)


def given_settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in flags.items() if value is not None and value != ()}
    for table in settings.keys() & {"params", "limits"}:
        settings[table] = parse_pairs(_FLAGS[table], settings[table])
    for name in settings.keys() & {"check", "setup", "score", "time_command"}:
        first, *others = commands = settings[name]
        if others and name not in ("check", "setup"):
            raise UserError(f"{flag_name(name)} is given twice.", "Keep one.")
        settings[name] = " && ".join(f"({each})" for each in commands) if others else first
    return settings


def flag_name(key: str) -> str:
    table, _, inner = key.partition(".")
    if table in _FLAGS:
        return f"{_FLAGS[table]} {inner}".strip()
    return "--" + (inner or table).replace("_", "-")


def parse_pairs(label: str, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise UserError(f"{label} {pair} has no value.", "Write it as NAME=VALUE.")
    return {name.strip(): value for name, _, value in (pair.partition("=") for pair in pairs)}
