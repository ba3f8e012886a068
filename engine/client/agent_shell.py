"""A person's shell in an agent's sandbox."""

from teamrace.engine.bus.commands import Command
from teamrace.engine.client.control import command_run
from teamrace.engine.record.events import ShellOpened
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.run.rescoring import ready_task
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.sandbox.interactive_shell import run_shell


async def open_shell(folder: RunFolder, team: int, agent: int, *, trust: bool = False) -> None:
    """It is logged, and marks the team as helped, since it can change the agent's files."""
    state, home = folder.state(), folder.workspace(team, agent)
    if 1 <= team <= len(state.teams) and state.teams[team - 1].disk:
        raise UserError(f"Team {team}'s files are on {state.teams[team - 1].node}.", "Look there.")
    if not home.is_dir():
        raise UserError(f"Agent {agent} of team {team} has no folder.", "Check both numbers.")
    state.config = state.config.model_copy(update={"trust": trust})
    ready = ready_task(state)
    if not folder.engine_alive():
        with open(folder.lock()):
            folder.amend([ShellOpened(team=team, agent=agent)])
    elif not state.teams[team - 1].stopped:
        await command_run(folder, Command(command="shell", team=team, agent=agent))
    prompt = f"team {team} agent {agent} \\W $ "
    await run_shell(ready.sandbox([folder.path]), home, ready.task.manifest.limits, prompt)
