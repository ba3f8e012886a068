"""The actions that explore from a run: its next round, a "what if", and a question."""

from textual.widgets import Checkbox, Input

from teamrace.engine.bus.commands import Command
from teamrace.engine.client.interview import whom_to_ask
from teamrace.tui.screens.form import Form, Values
from teamrace.tui.screens.run.feed_screen import FeedScreen, Focus


def ask(screen: FeedScreen) -> None:
    """Where no agent is in view, the one with the team's best is asked."""
    has_agent = screen.is_showing("agent") or screen.is_showing("team")
    in_view = screen.focus_on.agent if has_agent else None
    screen.open("ask", Focus(*whom_to_ask(screen.state, screen.team.number, in_view)))


def end_round(screen: FeedScreen) -> None:
    async def end_it(values: Values) -> None:
        await screen.feed.command(Command(command="next_round", body=values.get("hint", "")))

    whose = "their own arm's best" if screen.state.config.is_comparison else "the best answer"
    text = (
        f"All teams start afresh from {whose} and the files that made it, with what is left of "
        "the budget. They get new transcripts and an empty forum. This marks them as helped."
    )
    screen.app.push_screen(Form("Next round", text, _hint_field(), "Start it", end_it))


def _hint_field() -> dict[str, Input | Checkbox]:
    return {"Hint": Input(name="hint", placeholder="optional, for every agent")}
