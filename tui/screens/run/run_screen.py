"""The base of every screen of a run. It offers the actions of `run_actions.py`."""

import inspect
from typing import ClassVar

from textual import work
from textual.binding import Binding, BindingType

from teamrace.tui.screens.actions import HELP
from teamrace.tui.screens.run import leaving
from teamrace.tui.screens.run.feed_screen import FeedScreen, Focus, View
from teamrace.tui.screens.run.run_actions import ACTIONS, has_log
from teamrace.tui.screens.run.task_edits import has_newer_text

SOURCE = Binding("enter", "source", "Source", priority=True, tooltip="Go to the turn behind this")
"""For a screen that has a `chosen_event`."""

_BY_LABEL = {action.label: action for action in ACTIONS}
_NOT_FOR_A_DRAFT = {
    "Best",
    "Forum",
    "Lineage",
    "Story",
    "Plot",
    "Score again",
    "Next round",
    "Go on from the best",
    "What if",
    "Related runs",
    "Present",
    "Try an answer",
    "Compare",
}


class RunScreen(FeedScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(action.binding for action in ACTIONS),
        HELP,
        Binding("q,ctrl+c", "leave", "Leave", tooltip="Leave the app", key_display="q"),
    ]

    def banner_lines(self) -> list[str]:
        lines = super().banner_lines()
        if self.state.config.debug and self.feed.may_command and has_newer_text(self.state):
            lines.append("task.md has changed. ctrl+r restarts the agent with it.")
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "do":
            if self.feed.state and self.state.config.drafting and parameters[0] in _NOT_FOR_A_DRAFT:
                return False
            return _BY_LABEL[str(parameters[0])].when(self)
        return has_log(self) if action == "zoom" else True

    def action_do(self, label: str) -> None:
        outcome = _BY_LABEL[label].do(self)
        if inspect.iscoroutine(outcome):
            self.run_worker(outcome)

    def action_zoom(self, view: View) -> None:
        self.open(view)

    def action_source(self) -> None:
        if (event := self.chosen_event()) and event.team and event.agent:
            self.open("agent", Focus(event.team, event.agent, event=event))
        elif event:
            self.tell("A person wrote that, so it comes from no agent's turn.")

    @work
    async def action_leave(self) -> None:
        await leaving.leave(self)
