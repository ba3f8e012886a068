"""The actions that explore from a run: its next round, a "what if", and a question."""

from textual.widgets import Checkbox, Input

from teamrace.engine.bus.commands import Command
from teamrace.engine.client.earlier_run import EarlierRun
from teamrace.engine.client.interview import whom_to_ask
from teamrace.engine.config.config_file import build_config, in_words
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.record.events import VerdictGiven
from teamrace.engine.record.results import best_of
from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.messages import SetUp, Watch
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


async def go_on_from_the_best(screen: FeedScreen) -> None:
    """A run that has ended has no budget for a round, so its next round is a run of its own."""
    from teamrace.tui.screens.starting import StartingScreen

    folder = screen.feed.folder
    assert folder
    chosen: list[tuple[RunConfig, EarlierRun]] = []

    async def choose(values: Values) -> None:
        chosen.append((_inherited(screen), EarlierRun(folder, hint=values.get("hint", ""))))

    text = (
        "New teams start from the best answer and the files that made it. The budget is "
        f"{wording.budget(screen.state.config)}, as before. To change more, go back and press W."
    )
    if await screen.app.push_screen_wait(Form("Next round", text, _hint_field(), "Start", choose)):
        config, earlier = chosen[0]
        if started := await screen.app.push_screen_wait(StartingScreen(config, earlier=earlier)):
            screen.post_message(Watch(started))


async def what_if(screen: FeedScreen) -> None:
    """It offers the answer under the cursor, or else the best of the team in view."""
    folder = screen.feed.folder
    assert folder
    chosen: list[SetUp] = []

    async def choose(values: Values) -> None:
        team = int(values["team"]) if "team" in values else None
        submission = int(values["submission"]) if "submission" in values else None
        if submission is None and isinstance(screen.feed, ReplayFeed):
            best = best_of(folder, screen.state, team)  # At this moment, and not at the end.
            if best.team:
                team, submission = best.team, best.number
        earlier = EarlierRun(folder, team, submission, values.get("hint", ""))
        source = (await in_thread(earlier.inheritance)).parent.source
        chosen.append(SetUp(_inherited(screen), earlier=earlier, source=source))

    team = screen.team.number
    submission = ""
    if isinstance(event := screen.chosen_event(), VerdictGiven):
        team = event.team
        submission = str(event.submission)
    digits = r"[0-9]{0,9}"
    fields: dict[str, Input | Checkbox] = {
        "Team": Input(str(team), "the run's best", name="team", restrict=digits),
        "Submission": Input(submission, "the team's best", name="submission", restrict=digits),
    }
    text = (
        "A new run starts from this answer and the files that made it. Next you can change its "
        "settings and instructions. This run stays as it is."
    )
    form = Form("What if", text, fields | _hint_field(), "Go on", choose)
    if await screen.app.push_screen_wait(form):
        screen.post_message(chosen[0])


def _inherited(screen: FeedScreen) -> RunConfig:
    return build_config({}, in_words, earlier=screen.state.config)


def _hint_field() -> dict[str, Input | Checkbox]:
    return {"Hint": Input(name="hint", placeholder="optional, for every agent")}
