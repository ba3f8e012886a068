"""The `submissions` tool."""

from typing import ClassVar

from teamrace.engine import prompts
from teamrace.engine.teams.member import Workspace
from teamrace.engine.teams.team_store import Attempt
from teamrace.engine.tools.tool import AgentTool, BadCallError, CallContext
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

NEWEST_LISTED = 40


class Submissions(AgentTool):
    """List your submissions and their scores. With an `id`, get that one back as a file."""

    position: ClassVar[int] = 10

    id: str | None = None

    async def run(self, call: CallContext) -> str:
        workspace = call.workspace
        if self.id is None:
            attempts = await workspace.submissions.attempts(workspace.agent)
            best = workspace.submissions.best_of(workspace.agent, attempts)
            return prompts.render("attempts", attempts=attempts, best=best, most=NEWEST_LISTED)
        attempt, manifest = await own_attempt(workspace, self.id), workspace.task.manifest
        path = f"{STATE_FOLDER}/submission-{attempt.id}{manifest.suffix}"
        workspace.folder.write(path, await workspace.store.fetch(attempt.file))
        use = prompts.render("using_an_answer", path=path, kind=manifest.answer)
        return f"Submission {attempt.id} is now in {path}. {use}"


async def own_attempt(workspace: Workspace, name: str) -> Attempt:
    """The agent's own submission with that number, or its best."""
    attempts, name = await workspace.submissions.attempts(workspace.agent), name.strip().lower()
    found = next((attempt for attempt in attempts if str(attempt.id) == name), None)
    if name in ("best", "true"):
        found = workspace.submissions.best_of(workspace.agent, attempts)
    if not found:
        numbers = ", ".join(str(attempt.id) for attempt in attempts[-10:])
        advice = f"Your latest are {numbers}" if numbers else "Submit an answer first"
        raise BadCallError(f"You have no submission {name[:20]}. {advice}.")
    return found
