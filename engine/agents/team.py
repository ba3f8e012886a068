"""A team: its agents, their folders, one forum. It knows nothing of other teams."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from teamrace.engine import prompts
from teamrace.engine.agents.agent import Agent
from teamrace.engine.agents.budget import Budget
from teamrace.engine.agents.forum import Forum
from teamrace.engine.agents.room import max_result
from teamrace.engine.agents.submissions import Judge, Submissions
from teamrace.engine.agents.tool_specs import constrained_tools, free_tools
from teamrace.engine.agents.tools import Toolbox
from teamrace.engine.config import Prices, TeamSpec
from teamrace.engine.models.protocol import Brief, Model, Speaker, Tool
from teamrace.engine.record import events
from teamrace.tasks.ready import ReadyTask
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.runner import Sandbox


@dataclass(frozen=True)
class Track:
    """What every team races on. None of it holds any team's work."""

    ready: ReadyTask
    model: Model
    sandbox: Sandbox
    judge: Judge
    prices: Prices
    seed: int
    emit: events.Emit
    show: events.Show


async def run_team(number: int, spec: TeamSpec, folder: Path, track: Track) -> None:
    task, brief = track.ready.task, _brief(spec, track)
    forum = Forum(number, track.emit)
    submissions = Submissions(number, folder, track.judge, track.emit)

    def allowed_calls() -> list[Tool]:
        return constrained_tools(task, forum=spec.size > 1, posts=len(forum))

    await track.emit(events.TeamStarted(team=number, brief=brief))
    async with asyncio.TaskGroup() as agents:
        for member in range(1, spec.size + 1):
            toolbox = Toolbox(
                agent=member,
                names=[tool.name for tool in brief.tools],
                folder=await _workspace(folder / "agents" / str(member), track.ready),
                sandbox=track.sandbox,
                limits=task.manifest.limits,
                forum=forum,
                submissions=submissions,
                max_result=max_result(track.model.info.context),
            )
            agent = Agent(
                speaker=Speaker(team=number, agent=member, team_size=spec.size),
                model=track.model,
                brief=brief,
                toolbox=toolbox,
                budget=Budget(spec, track.prices),
                seed=track.seed,
                allowed_calls=allowed_calls,
                emit=track.emit,
                show=track.show,
            )
            agents.create_task(agent.run())


def _brief(spec: TeamSpec, track: Track) -> Brief:
    constrained = track.model.info.constrained
    tools = free_tools(track.ready.task, forum=spec.size > 1)
    if constrained:
        allowed = constrained_tools(track.ready.task, forum=spec.size > 1, posts=1)
        tools = allowed[:1] + [tool for tool in tools if tool.name.startswith("forum_")]
    system = prompts.render(
        "system",
        task=track.ready.task,
        limits=track.ready.task.manifest.limits,
        packages=track.ready.packages,
        protected=track.ready.protected_names,
        baseline=track.judge.baseline,
        confined=track.sandbox.confined,
        has_shell=not constrained,
        teammates=spec.size - 1,
        instructions=spec.instructions.strip(),
    )
    return Brief(system=system, tools=tools)


async def _workspace(path: Path, ready: ReadyTask) -> Folder:
    path.mkdir(parents=True)
    await asyncio.to_thread(ready.furnish, path)
    return Folder(path)
