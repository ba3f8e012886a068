"""The actions that edit a run's task in the user's editor, and show what the edit does."""

import contextlib
from pathlib import Path

from textual.content import Content

from teamrace.engine.config.config_file import build_config, in_words
from teamrace.engine.record.state import RunState
from teamrace.engine.threads import in_thread
from teamrace.tui.messages import Watch
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.editing import edit_outside
from teamrace.tui.screens.run.feed_screen import FeedScreen
from teamrace.verifiers.common.errors import UserError

TEXT, SCORER = "task.md", "score.py"
RESTART, LATER = "Restart", "Not now"

_ON_RESTARTING = (
    "A new run starts with the task as it is now, with the same settings and seed. "
    "This one stops, and stays in the list of runs."
)


def own_file(state: RunState, name: str) -> Path | None:
    """A file of the run's task folder. A built-in task is named, and has no path."""
    path = Path(state.config.task, name)
    is_a_folder_task = not (state.config.is_repository or state.config.drafting)
    return path if is_a_folder_task and path.is_absolute() and path.is_file() else None


def has_newer_text(state: RunState) -> bool:
    """Whether the task's text was saved after the run began, by whichever editor."""
    with contextlib.suppress(OSError):
        if file := own_file(state, TEXT):
            return file.stat().st_mtime > state.began
    return False


async def edit_text(screen: FeedScreen) -> None:
    if not _edit(screen, TEXT):
        return
    if screen.state.config.debug:
        await restart(screen)
    else:
        screen.tell("Agents keep the text that they began with. The next run gets the new one.")


def edit_scorer(screen: FeedScreen) -> None:
    if not _edit(screen, SCORER):
        return
    if screen.is_showing("own_answer") or not any(t.last_submission for t in screen.state.teams):
        screen.open("own_answer")
    else:
        screen.open("rescore")


def _edit(screen: FeedScreen, name: str) -> bool:
    """Return whether the file has changed."""
    file = Path(screen.state.config.task, name)
    try:
        before = file.read_bytes()
        edit_outside(screen.app, file)
        has_changed = file.read_bytes() != before
    except (UserError, OSError) as error:
        screen.tell(error, is_error=True)
        return False
    if not has_changed:
        screen.tell(f"{name} has not changed.")
    return has_changed


async def restart(screen: FeedScreen) -> None:
    """A task that no longer loads is refused while the old run still stands."""
    from teamrace.tasks.loading.catalogue import choose_task
    from teamrace.tui.screens.starting import StartingScreen

    before = screen.state.config
    try:
        config = build_config({"debug": True, "seed": before.seed}, in_words, None, before)
        config = config.model_copy(update={"allowed": before.allowed})
        await in_thread(lambda: choose_task(config))
    except UserError as error:
        screen.tell(error, is_error=True)
        return
    question = Dialog("Restart the agent?", Content(_ON_RESTARTING), [RESTART, LATER])
    if await screen.app.push_screen_wait(question) != RESTART:
        return
    starting = StartingScreen(config, replaces=screen.feed.folder)
    if folder := await screen.app.push_screen_wait(starting):
        screen.post_message(Watch(folder))
