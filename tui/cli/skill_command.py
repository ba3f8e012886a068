"""`skill`: teach the user's own coding agent to use teamrace."""

import os
import sys
from pathlib import Path

import click

from teamrace.tui.cli import output
from teamrace.verifiers.common.errors import UserError

SKILL = Path(__file__).with_name("SKILL.md")


@click.command()
@click.argument(
    "agent", type=click.Choice(["claude", "codex"], case_sensitive=False), required=False
)
@click.option("--force", is_flag=True, help="Replace a skill of this name that differs.")
def skill(agent: str | None, force: bool) -> None:
    """Install the teamrace skill for Claude Code or Codex. With no name, print it."""
    text = SKILL.read_text(encoding="utf-8")
    if not agent:
        click.echo(text, nl=False)
        return
    if sys.prefix != sys.base_prefix:  # The agent's shell may not have this environment.
        program = Path(sys.executable).with_name("teamrace")
        text += f"\nIf your shell does not find `teamrace`, it is `{program}`.\n"
    file = _skills_folder(agent) / "teamrace" / SKILL.name
    if file.exists() and file.read_bytes() != text.encode() and not force:
        raise UserError(
            f"{file} is there already, and differs. It is older, or it was edited.",
            "Add --force to replace it.",
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    output.say(f"Wrote {file}. Start your agent again, and ask it to race something with teamrace.")


def _skills_folder(agent: str) -> Path:
    if agent == "codex":
        return Path.home() / ".agents" / "skills"
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "skills"
