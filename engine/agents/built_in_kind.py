"""Our own agent as a kind of team member: the brief that it gets, and how it is started."""

from teamrace.engine import prompts
from teamrace.engine.agents.agent import Agent
from teamrace.engine.agents.context_window import ContextWindow
from teamrace.engine.agents.dialogue import Dialogue
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.models.protocol import Brief, Tool, too_small_to_draft
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.teams.budget import Budget
from teamrace.engine.teams.given import Given
from teamrace.engine.teams.member import Workspace
from teamrace.engine.teams.team_resources import TeamResources
from teamrace.engine.tools.tool import object_schema
from teamrace.engine.tools.tool_list import all_tools, constrained_tools, free_tools
from teamrace.engine.tools.toolbox import Toolbox

_LONGEST_QUOTED_ANSWER = 2000


class BuiltInKind:
    def brief(self, resources: TeamResources, spec: TeamSpec, given: Given) -> Brief:
        task, has_forum = resources.ready.task, spec.size > 1
        constrained = resources.model.info.constrained
        if constrained and task.IS_DRAFT:
            raise too_small_to_draft(resources.model.info.name)
        tools = free_tools(task, forum=has_forum)
        if constrained:
            tools = [_unnarrowed(t) for t in constrained_tools(task, forum=has_forum, posts=[1])]
        system = system_prompt(resources, spec, given, has_shell=not constrained)
        return Brief(system=system, tools=tools)

    def new_member(self, resources: TeamResources, brief: Brief) -> "_Member":
        return _Member(resources, brief)


def system_prompt(
    resources: TeamResources, spec: TeamSpec, given: Given, *, has_shell: bool
) -> str:
    ready, task = resources.ready, resources.ready.task
    answer = given.answer or b""
    is_quotable = task.manifest.answer == "json" and len(answer) <= _LONGEST_QUOTED_ANSWER
    return prompts.render(
        "system",
        task=task,
        limits=task.manifest.limits,
        packages=ready.packages,
        protected=ready.protected_names,
        baseline=resources.judge.baseline,
        given=given,
        head_start_text=answer.decode(errors="replace") if is_quotable else "",
        confined=resources.sandbox.confined,
        isolated=resources.sandbox.isolated,
        has_shell=has_shell,
        teammates=spec.size - 1,
        spec=spec,
        instructions=spec.instructions.strip(),
    )


def _unnarrowed(tool: Tool) -> Tool:
    """The brief gives only the types of the forum's arguments. The grammar narrows them."""
    if tool.name == "submit":
        return tool
    types = all_tools()[tool.name].parameters()["properties"]
    kept = {name: types[name] for name in tool.parameters["properties"]}
    return tool.model_copy(update={"parameters": object_schema(kept)})


class _Member:
    """Each start makes a new `Agent`. Only what was learnt of the context's size is kept."""

    def __init__(self, resources: TeamResources, brief: Brief) -> None:
        self._resources = resources
        self._brief = brief
        self._window = ContextWindow.of(resources.model.info.context, brief)

    async def work(
        self, workspace: Workspace, budget: Budget, past: list[AnyEvent], *, afresh: bool
    ) -> None:
        toolbox = Toolbox(workspace, [tool.name for tool in self._brief.tools])
        dialogue = Dialogue(self._resources.model, toolbox, budget, self._resources.seed)
        await Agent(dialogue, self._brief, self._window).run(past, afresh=afresh)
