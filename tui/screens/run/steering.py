"""The actions that steer a live run."""

from typing import Any

from textual.content import Content
from textual.widgets import Checkbox, Input

from teamrace.engine.bus.commands import Command, Verb
from teamrace.engine.record.events import Breakpoint
from teamrace.tui import wording
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.form import Form, Values, budget_fields
from teamrace.tui.screens.run.feed_screen import FeedScreen
from teamrace.verifiers.common.errors import UserError

STOP, STAY = "Stop it", "Go back"

_HELPED = "This is logged, and marks the team as helped."
_BREAKPOINTS: dict[Breakpoint, str] = {
    "invalid": "Invalid verdict",
    "error": "Tool error",
    "best": "New best",
}


async def send(screen: FeedScreen, verb: Verb, **details: Any) -> bool:
    """Give the run a command, and return whether it took it."""
    try:
        await screen.feed.command(Command(command=verb, **details))
    except UserError as error:
        screen.tell(error, is_error=True)
        return False
    return True


async def retake(screen: FeedScreen) -> None:
    await send(screen, "retake", team=screen.team.number, agent=screen.focus_on.agent)


def set_breakpoints(screen: FeedScreen) -> None:
    async def set_them(values: Values) -> None:
        chosen = [name for name in _BREAKPOINTS if name in values]
        await screen.feed.command(Command(command="break", breakpoints=chosen))

    fields: dict[str, Input | Checkbox] = {
        label: Checkbox(value=name in screen.state.breakpoints, name=name)
        for name, label in _BREAKPOINTS.items()
    }
    text = "The run pauses before the turn that follows one of these."
    screen.app.push_screen(Form("Breakpoints", text, fields, "Set", set_them))


def give_hint(screen: FeedScreen) -> None:
    team = screen.team
    if team.spec.size == 1:
        _ask_for_hint(screen, team.number, f"The agent is told before its next turn. {_HELPED}")
        return
    text = (
        "Agents find it when they next look at their forum. If you name an agent, it alone is "
        f"told, before its next turn. {_HELPED}"
    )
    in_view = str(screen.focus_on.agent) if screen.is_showing("agent") else ""
    agent = Input(in_view, name="agent", placeholder="the whole team", restrict=r"[0-9]{0,5}")
    _ask_for_hint(screen, team.number, text, Agent=agent)


def give_hint_to_all(screen: FeedScreen) -> None:
    text = "It goes to the forum of each team at work. This is logged, and marks them as helped."
    _ask_for_hint(screen, None, text)


def _ask_for_hint(screen: FeedScreen, team: int | None, text: str, **more: Input) -> None:
    async def post(values: Values) -> None:
        await screen.feed.command(
            Command.model_validate({"command": "hint", "team": team} | values)
        )

    fields: dict[str, Input | Checkbox] = {"Title": Input(name="title"), "Body": Input(name="body")}
    title = f"A hint for team {team}" if team else "A hint for all teams"
    screen.app.push_screen(Form(title, text, fields | more, "Post", post))


def add_budget(screen: FeedScreen) -> None:
    _ask_for_budget(screen, None, f"The budget is {wording.budget(screen.state.config)}.")


def add_team_budget(screen: FeedScreen) -> None:
    _ask_for_budget(screen, screen.team.number, _HELPED)


def _ask_for_budget(screen: FeedScreen, team: int | None, text: str) -> None:
    async def change(values: Values) -> None:
        budget: dict[str, str | float] = {
            key: text[1:] if text[0] == "=" else f"+{text.removeprefix('+')}"
            for key, text in values.items()
        }
        await screen.feed.command(Command(command="budget", team=team, budget=budget))

    title = f"Budget of team {team}" if team else "Budget of the run"
    text += " Give an amount to add, or a new total after an =."
    screen.app.push_screen(Form(title, text, budget_fields(with_time=not team), "Add", change))


async def stop_team(screen: FeedScreen) -> None:
    team = screen.team.number
    text = Content(f"Its best still counts, but it cannot race again. {_HELPED}")
    if await screen.app.push_screen_wait(Dialog(f"Stop team {team}?", text, [STAY, STOP])) == STOP:
        await send(screen, "stop_team", team=team)


async def stop_run(screen: FeedScreen) -> None:
    text = Content("The results so far are kept, and the run can be resumed.")
    if await screen.app.push_screen_wait(Dialog("Stop the run?", text, [STOP, STAY])) == STOP:
        await send(screen, "stop")
