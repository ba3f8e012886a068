"""A person's commands to a live run."""

from typing import Any, ClassVar, get_args

from textual import work
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Checkbox, Input

from teamrace.engine.bus.commands import Command, Verb
from teamrace.engine.record.events import Breakpoint
from teamrace.tui import wording
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.form import Form, Values, budget_fields
from teamrace.tui.screens.run.frame import Frame
from teamrace.verifiers.errors import UserError

STOP, STAY = "Stop it", "Go back"

_HELPED = "This is logged, and marks the team as helped."
_BREAKS = dict(
    zip(get_args(Breakpoint), ("Invalid verdict", "Tool error", "New best"), strict=True)
)
_NEED_THE_RIGHT = {"budget", "stop", "breakpoints"}


class Steering(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pause", "Pause", tooltip="Pause after the turns under way"),
        Binding("space", "go_on", "Continue", tooltip="Continue the run"),
        Binding("n", "step", "Step", tooltip="Let each paused agent take one turn"),
        Binding(
            "k",
            "breakpoints",
            "Breakpoints",
            False,
            tooltip="Break on an invalid verdict, an error or a best",
        ),
        Binding("m", "hint", "Hint", False, tooltip="Post a hint to this team's forum"),
        Binding("plus", "budget", "Add budget", False, tooltip="Add budget to the whole run"),
        Binding(
            "t",
            "team_budget",
            "Add budget to the team",
            False,
            tooltip="Add budget to this team alone",
        ),
        Binding("X", "stop_team", "Stop the team", False, tooltip="Stop this team for good"),
        Binding("s", "stop", "Stop the run", False, tooltip="Stop the run. It can be resumed"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        may, phase = self.feed.may_command, self.feed.state and self.feed.state.phase
        needs = {"pause": phase == "running", "go_on": phase == "paused", "step": phase == "paused"}
        if action in ("hint", "team_budget", "stop_team"):
            return may and not self.team.stopped
        if action in needs or action in _NEED_THE_RIGHT:
            return may and needs.get(action, True)
        return bool(super().check_action(action, parameters))

    async def send(self, verb: Verb, **details: Any) -> bool:
        try:
            await self.feed.command(Command(command=verb, **details))
        except UserError as error:
            self.tell(error, is_error=True)
            return False
        return True

    @work
    async def action_pause(self) -> None:
        await self.send("pause")

    @work
    async def action_go_on(self) -> None:
        await self.send("continue")

    @work
    async def action_step(self) -> None:
        await self.send("step")

    def action_breakpoints(self) -> None:
        async def set_them(values: Values) -> None:
            await self.feed.command(
                Command.model_validate({"command": "break", "breakpoints": [*values]})
            )

        fields: dict[str, Input | Checkbox] = {
            label: Checkbox(value=name in self.state.breakpoints, name=name)
            for name, label in _BREAKS.items()
        }
        text = "The run pauses before the turn that follows one of these."
        self.app.push_screen(Form("Breakpoints", text, fields, "Set", set_them))

    def action_hint(self) -> None:
        async def post(values: Values) -> None:
            title, body = values.get("title", ""), values.get("body", "")
            await self.feed.command(
                Command(command="hint", team=team.number, title=title, body=body)
            )

        team = self.team
        text = f"The agent is told before its next turn. {_HELPED}"
        if team.spec.size > 1:
            text = f"Agents find it when they next look at their forum. {_HELPED}"
        fields: dict[str, Input | Checkbox] = {
            "Title": Input(name="title"),
            "Body": Input(name="body"),
        }
        self.app.push_screen(Form(f"A hint for team {team.number}", text, fields, "Post", post))

    def action_budget(self) -> None:
        self._ask_for_budget(None, f"The budget is {wording.budget(self.state.config)}.")

    def action_team_budget(self) -> None:
        self._ask_for_budget(self.team.number, _HELPED)

    def _ask_for_budget(self, team: int | None, text: str) -> None:
        async def change(values: Values) -> None:
            await self.feed.command(Command(command="budget", team=team, budget=dict(values)))

        text += " Give a new total, or an amount to add after a +."
        title, fields = (
            f"Budget of {f'team {team}' if team else 'the run'}",
            budget_fields(with_time=not team),
        )
        self.app.push_screen(Form(title, text, fields, "Change", change))

    @work
    async def action_stop_team(self) -> None:
        team, text = (
            self.team.number,
            Content(f"Its best still counts, but it cannot race again. {_HELPED}"),
        )
        if (
            await self.app.push_screen_wait(Dialog(f"Stop team {team}?", text, [STAY, STOP]))
            == STOP
        ):
            await self.send("stop_team", team=team)

    @work
    async def action_stop(self) -> None:
        text = Content("The results so far are kept, and the run can be resumed.")
        if await self.app.push_screen_wait(Dialog("Stop the run?", text, [STOP, STAY])) == STOP:
            await self.send("stop")
