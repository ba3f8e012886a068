"""The `teamrace` command."""

import importlib
import io
import sys

import click

from teamrace.engine.collector import collect_rarely
from teamrace.verifiers.common.errors import UserError, file_error, suggest
from teamrace.verifiers.common.redaction import redacted

_MODULES = {
    "run": ("run", "resume"),
    "draft_command": ("draft",),
    "watching": ("attach", "replay", "demo", "share"),
    "ask_command": ("ask",),
    "debugging": ("debug", "rescore", "shell"),
    "comparing": ("compare", "report"),
    "runs": ("runs", "stop", "rename", "delete", "prune"),
    "combine_command": ("combine",),
    "export_command": ("export",),
    "tasks": ("verify", "tasks"),
    "machine": ("models", "doctor"),
    "setup_command": ("setup",),
    "skill_command": ("skill",),
    "theme_commands": ("themes",),
    "bench": ("bench",),
}


class _Commands(click.Group):
    """It imports only the command that is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _MODULES.items():
            if cmd_name in names:
                command: click.Command = getattr(
                    importlib.import_module(f"{__package__}.{module}"), cmd_name
                )
                return command
        if ctx.resilient_parsing:  # A shell is completing the line.
            return None
        raise UserError(
            f'There is no command "{cmd_name}".', suggest(cmd_name, self.list_commands(ctx))
        )


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="teamrace")
@click.pass_context
def teamrace(context: click.Context) -> None:
    """Race small independent teams of agents on a task that a program can score.

    With no command, open the app: on its first screen, or once there are runs, on their list.
    """
    if context.invoked_subcommand is None:
        from teamrace.tui.cli.showing import open_app

        open_app(None)


def main() -> None:
    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # For a terminal that is not UTF-8.
    try:
        sys.exit(teamrace(prog_name="teamrace", standalone_mode=False))
    except click.ClickException as error:
        _fail(f"{redacted(error.format_message())} See --help.", 2)
    except click.Abort:
        sys.exit(130)
    except UserError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(str(file_error(error)), 2)


def _fail(message: str, code: int) -> None:
    from teamrace.tui.cli import output

    output.tell(f"Error: {message}", "red")
    if "--json" in sys.argv:
        output.print_json({"error": message})
    sys.exit(code)
