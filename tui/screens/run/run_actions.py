"""The one table of what a user can do on every screen of a run.

It gives the keys, the key bar, the palette and the help, in its own order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textual.binding import Binding

from teamrace.engine.viewing.folder_feed import FolderFeed
from teamrace.engine.viewing.replay_feed import ReplayFeed
from teamrace.tui import wording
from teamrace.tui.messages import GoHome, Watch
from teamrace.tui.screens.run import exploring, leaving, presenting, steering, task_edits
from teamrace.tui.screens.run.feed_screen import FeedScreen, View
from teamrace.tui.screens.run.steering import send

_SEEK_SHARE = 0.05

Condition = Callable[[FeedScreen], bool]


@dataclass(frozen=True)
class Action:
    keys: str
    """Two actions may share a key if they are never offered together."""
    label: str
    help: str
    do: Callable[[FeedScreen], object]
    """It may be a coroutine function, and may then wait for a dialog."""
    when: Condition = lambda screen: True
    is_main: bool = False
    """The key bar shows the main actions before the others."""

    @property
    def binding(self) -> Binding:
        return Binding(
            self.keys, f"do({self.label!r})", self.label, self.is_main, tooltip=self.help
        )


def _may_steer(screen: FeedScreen) -> bool:
    return screen.feed.may_command


def _may_steer_team(screen: FeedScreen) -> bool:
    return _may_steer(screen) and screen.feed.state is not None and not screen.team.stopped


def _is_running(screen: FeedScreen) -> bool:
    return _may_steer(screen) and screen.feed.state is not None and screen.state.phase == "running"


def _is_paused(screen: FeedScreen) -> bool:
    return _may_steer(screen) and screen.feed.state is not None and screen.state.phase == "paused"


def _is_replay(screen: FeedScreen) -> bool:
    return isinstance(screen.feed, ReplayFeed)


def _may_join(screen: FeedScreen) -> bool:
    return isinstance(screen.feed, ReplayFeed) and screen.feed.folder.engine_alive()


def _is_local(screen: FeedScreen) -> bool:
    return isinstance(screen.feed, FolderFeed) and screen.feed.state is not None


def _has_folder(screen: FeedScreen) -> bool:
    return screen.feed.state is not None and screen.feed.folder is not None


def _is_comparison(screen: FeedScreen) -> bool:
    return screen.feed.state is not None and screen.state.config.is_comparison


def _has_report(screen: FeedScreen) -> bool:
    return _is_comparison(screen) and _is_local(screen) and screen.state.ended


def _can_combine(screen: FeedScreen) -> bool:
    return _is_local(screen) and wording.can_combine(screen.state)


def _may_end_round(screen: FeedScreen) -> bool:
    if not (_may_steer(screen) and (state := screen.feed.state)):
        return False
    return not (state.task.graded_at_deadline or state.config.drafting)


def _may_go_on(screen: FeedScreen) -> bool:
    return has_result(screen) and screen.state.best is not None


def _may_ask(screen: FeedScreen) -> bool:
    return _has_folder(screen) and not screen.is_showing("ask")


def has_result(screen: FeedScreen) -> bool:
    return _is_local(screen) and not screen.feed.is_live


def has_log(screen: FeedScreen) -> bool:
    """Whether events can be looked up, in the run's folder or by asking its engine."""
    return _has_folder(screen) or (screen.feed.state is not None and screen.feed.is_live)


def _may_retake(screen: FeedScreen) -> bool:
    """It acts on one agent, so it is offered where one is shown."""
    return _is_paused(screen) and screen.is_showing("agent") and screen.team.spec.is_built_in


def _may_edit(name: str, screen: FeedScreen) -> bool:
    return _is_local(screen) and task_edits.own_file(screen.state, name) is not None


def _is_debugged(screen: FeedScreen) -> bool:
    return _is_local(screen) and screen.state.config.debug


def _is_presented(screen: FeedScreen) -> bool:
    return screen.is_showing("present")


def _may_present(screen: FeedScreen) -> bool:
    return has_log(screen) and not _is_presented(screen)


def _opening(
    keys: str, view: View, label: str, help: str, when: Condition, *, is_main: bool = False
) -> Action:
    def is_offered(screen: FeedScreen) -> bool:
        return when(screen) and not screen.is_showing(view)

    return Action(keys, label, help, lambda screen: screen.open(view), is_offered, is_main)


def _replay(screen: FeedScreen) -> ReplayFeed:
    assert isinstance(screen.feed, ReplayFeed)
    return screen.feed


def _play(screen: FeedScreen) -> None:
    replay = _replay(screen)
    replay.playing = replay.at_end or not replay.playing
    if replay.at_end:
        replay.seek(0)
    screen.repaint()


def _seek(screen: FeedScreen, direction: int) -> None:
    replay = _replay(screen)
    replay.seek(replay.position + direction * _SEEK_SHARE * replay.whole.raced)
    screen.repaint()


def _change_speed(screen: FeedScreen, steps: int) -> None:
    _replay(screen).change_speed(steps)
    screen.repaint()


def _next_best(screen: FeedScreen) -> None:
    _replay(screen).jump_to_next_best()


def _join(screen: FeedScreen) -> None:
    screen.post_message(Watch(_replay(screen).folder))


def _go_back(screen: FeedScreen) -> None:
    screen.app.pop_screen()


def _go_home(screen: FeedScreen) -> None:
    screen.post_message(GoHome())


# fmt: off
ACTIONS = [
    Action("space", "Pause", "Pause after the turns under way",
           partial(send, verb="pause"), _is_running, is_main=True),
    Action("space", "Continue", "Continue the run",
           partial(send, verb="continue"), _is_paused, is_main=True),
    Action("n", "Step", "Let each paused agent take one turn",
           partial(send, verb="step"), _is_paused, is_main=True),
    Action("u", "Retake", "Have this agent take its last turn again. It counts as help",
           steering.retake, _may_retake),
    Action("k", "Breakpoints", "Break on an invalid verdict, an error or a best",
           steering.set_breakpoints, _may_steer),
    Action("m", "Hint", "Give a hint to this team, or to one of its agents",
           steering.give_hint, _may_steer_team),
    Action("M", "Hint to all", "Give a hint to all teams", steering.give_hint_to_all, _may_steer),
    Action("plus", "Add budget", "Add budget to the whole run", steering.add_budget, _may_steer),
    Action("t", "Add budget to the team", "Add budget to this team alone",
           steering.add_team_budget, _may_steer_team),
    Action("X", "Stop the team", "Stop this team for good", steering.stop_team, _may_steer_team),
    Action("s", "Stop the run", "Stop the run. It can be resumed", steering.stop_run, _may_steer),

    Action("space", "Play/pause", "Play or pause the replay", _play, _is_replay, is_main=True),
    Action("n", "Next best", "Jump to the run's next best", _next_best, _is_replay, is_main=True),
    Action("comma", "Seek back", "Seek back in the replay",
           partial(_seek, direction=-1), _is_replay),
    Action("full_stop", "Seek on", "Seek forward in the replay",
           partial(_seek, direction=1), _is_replay),
    Action("minus", "Slower", "Replay more slowly", partial(_change_speed, steps=-1), _is_replay),
    Action("plus,equals_sign", "Faster", "Replay faster",
           partial(_change_speed, steps=1), _is_replay),
    Action("j", "Join live", "Leave the replay, and join the live run",
           _join, _may_join, is_main=True),

    _opening("c", "arms", "Arms", "The comparison's arms, side by side",
             _is_comparison, is_main=True),
    _opening("p", "report", "Report", "Which team size did best, and how surely",
             _has_report, is_main=True),
    _opening("slash", "search", "Search", "Search and filter all messages", has_log, is_main=True),
    _opening("b", "best", "Best", "The best answer: picture, source, diff and program",
             has_log, is_main=True),
    _opening("f", "forum", "Forum", "Read this team's forum", has_log, is_main=True),
    _opening("l", "lineage", "Lineage", "How the best came about", has_log, is_main=True),
    _opening("v", "compare", "Compare", "Compare any two answers, side by side", has_log),
    _opening("e", "story", "Story", "Tell the story of the race so far", _has_folder),
    _opening("g", "plot", "Plot", "Plot each team's best on the whole screen", has_log),
    _opening("C", "combine", "Combine", "Join the teams' gains, and drop what gains nothing",
             _can_combine, is_main=True),
    _opening("R", "rescore", "Score again", "Score all submissions with the scorer as it is now",
             _is_local),

    Action("E", "Edit the text", "Open the task's text in your editor",
           task_edits.edit_text, partial(_may_edit, task_edits.TEXT)),
    Action("S", "Edit the scorer", "Open the scorer in your editor, and see the new scores",
           task_edits.edit_scorer, partial(_may_edit, task_edits.SCORER)),
    _opening("O", "own_answer", "Try an answer", "Have the scorer judge an answer of your own",
             _is_local),
    Action("ctrl+r", "Restart", "Start the agent afresh, with the task as it is now",
           task_edits.restart, _is_debugged),

    Action("P", "Present", "Show it to an audience, with a card, captions and the story",
           presenting.present, _may_present),
    Action("P", "Stop presenting", "Go back to the ordinary screens",
           presenting.stop_presenting, _is_presented),

    Action("N", "Next round", "Start all teams afresh from the best, with a hint if you like",
           exploring.end_round, _may_end_round),
    Action("N", "Go on from the best", "Start the next round from the best, as a new run",
           exploring.go_on_from_the_best, _may_go_on),
    Action("W", "What if", "Start a new run from this team's best or this answer, with changes",
           exploring.what_if, _has_folder),
    _opening("G", "family", "Related runs", "Plot this run with those that it came from or led to",
             _has_folder),
    Action("A", "Ask", "Ask a copy of an agent. The race does not change", exploring.ask, _may_ask),

    Action("w", "Share", "Let another terminal or machine watch",
           leaving.share, lambda screen: _is_local(screen) and _may_steer(screen)),
    Action("r", "Result", "Show the result, or resume the run",
           leaving.show_result, has_result, is_main=True),
    Action("escape", "Back", "Go back",
           _go_back, lambda screen: not screen.is_showing("live"), is_main=True),
    Action("h", "Runs", "List all runs. This one goes on", _go_home),
]
# fmt: on
