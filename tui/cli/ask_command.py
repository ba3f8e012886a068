"""`ask`: put a question to a copy of an agent."""

from typing import Any

import click

from teamrace.engine.record.run_folder import RunFolder
from teamrace.tui.cli import arguments, output
from teamrace.tui.cli.flags import flag_name, flags_of_keys, given_settings


@click.command()
@arguments.run
@click.argument("question")
@click.option("--team", type=int, metavar="K", help="By default, the leading team.")
@click.option("--agent", type=int, metavar="M", help="By default, the one with the team's best.")
@flags_of_keys(["model", "server"])
@output.json_option
def ask(
    run: str, question: str, team: int | None, agent: int | None, as_json: bool, **flags: Any
) -> None:
    """Put a question to a copy of an agent. The race does not change.

    If the run has ended and its model has moved, name the new place with --model or --server.
    """
    from teamrace.engine.client.interview import Interview, answer_to, whom_to_ask

    folder = RunFolder.find(run)
    team, agent = whom_to_ask(folder.state(), team, agent)
    output.tell(f"Asking a copy of agent {agent} of team {team}.")
    interview = Interview(folder, team, agent, settings=given_settings(flags), name_of=flag_name)
    answer = answer_to(interview, question)
    if as_json:
        output.print_json(answer.as_json())
    else:
        output.say(answer.text)
