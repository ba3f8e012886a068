"""What a team needs of its members. It does not know which kind of agent they are."""

from dataclasses import dataclass
from typing import Protocol

from teamrace.engine import prompts
from teamrace.engine.config.team_shapes import TeamSpec
from teamrace.engine.models.protocol import Brief, Speaker
from teamrace.engine.record.events import AnyEvent
from teamrace.engine.teams.budget import Budget
from teamrace.engine.teams.forum import Forum
from teamrace.engine.teams.given import Given
from teamrace.engine.teams.jobs import Jobs
from teamrace.engine.teams.pause import PauseGate
from teamrace.engine.teams.submissions import Submissions
from teamrace.engine.teams.team_resources import TeamResources
from teamrace.engine.teams.team_store import TeamStore
from teamrace.tasks.definition.task import Task
from teamrace.verifiers.common.text import shorten, storable
from teamrace.verifiers.sandbox.files import Folder
from teamrace.verifiers.sandbox.runner import Sandbox


@dataclass(frozen=True)
class Workspace:
    """All that one member can act on: its own folder, and what it shares with its team."""

    speaker: Speaker
    folder: Folder
    sandbox: Sandbox
    forum: Forum
    submissions: Submissions
    store: TeamStore
    jobs: Jobs
    gate: PauseGate
    """The member must pass it before each turn."""

    @property
    def agent(self) -> int:
        return self.speaker.agent

    @property
    def task(self) -> Task:
        return self.submissions.judge.task

    @property
    def best_score(self) -> float | None:
        """The member's own best score."""
        return self.submissions.best_score(self.agent)

    def describe_folder(self) -> str:
        """Where the member's folder is, and what it holds."""
        names = [shorten(storable(name), 60) for name in self.folder.names()]
        is_fixed = self.sandbox.isolated
        return prompts.render(
            "folder", path=is_fixed and self.sandbox.path_of(self.folder.root), names=names
        )


class Member(Protocol):
    async def work(
        self, workspace: Workspace, budget: Budget, past: list[AnyEvent], *, afresh: bool
    ) -> None:
        """Go on from the member's stored events, and store `AgentEnded` when the budget is spent.

        If this raises, the team calls it again with what is stored by then. `afresh` means that
        it has crashed repeatedly, and should start a new transcript.
        """
        ...


class MemberKind(Protocol):
    """A kind of agent: what its teams are told, and how a member is made."""

    def brief(self, resources: TeamResources, spec: TeamSpec, given: Given) -> Brief: ...

    def new_member(self, resources: TeamResources, brief: Brief) -> Member: ...
