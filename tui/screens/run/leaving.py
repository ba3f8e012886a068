"""The actions that lead out of a run: to its result, to another terminal, or out of the app."""

from textual.content import Content

from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.folder_feed import FolderFeed
from teamrace.engine.viewing.shown_answers import finding_of
from teamrace.tui import wording
from teamrace.tui.messages import SetUp, Watch
from teamrace.tui.screens import result
from teamrace.tui.screens.dialog import Dialog
from teamrace.tui.screens.resume_form import offer_to_resume
from teamrace.tui.screens.run.exploring import go_on_from_the_best
from teamrace.tui.screens.run.feed_screen import FeedScreen
from teamrace.tui.screens.run.steering import STAY, STOP, send
from teamrace.verifiers.common.errors import UserError

KEEP = "Keep it running"


def share(screen: FeedScreen) -> None:
    if screen.feed.folder and (contact := screen.feed.folder.contact()):
        command = wording.how_to_watch(contact)
        screen.app.copy_to_clipboard(command)
        has_broker = screen.state.config.broker
        reach = "any machine that reaches the broker" if has_broker else "this machine"
        text = f"This watches the run, read-only, from {reach}. It holds the broker's password."
        content = Content(wording.harmless(f"{text}\n\n{command}"))
        screen.app.push_screen(Dialog("Share", content, ["Close"]))


async def show_result(screen: FeedScreen) -> None:
    folder = screen.feed.folder
    assert folder
    if screen.state.config.drafting and await _show_draft(screen, folder):
        return
    state = screen.state
    finding = await in_thread(lambda: finding_of(folder, state))
    if not isinstance(screen.app.screen, FeedScreen):
        return  # A dialog has opened meanwhile, perhaps this very one.
    match await screen.app.push_screen_wait(result.ResultScreen(folder, state, finding)):
        case result.BEST if finding:
            screen.open("best")
        case result.NEXT_ROUND if state.best:
            await go_on_from_the_best(screen)
        case result.QUIT:
            screen.app.exit()
        case result.STORY:
            screen.open("story")
        case result.COMBINE:
            screen.open("combine")
        case result.REPORT:
            screen.open("report")
        case result.NEW_RACE:
            screen.post_message(SetUp(screen.state.config))
        case result.RESUME if await offer_to_resume(screen.app, folder):
            screen.post_message(Watch(folder))


async def _show_draft(screen: FeedScreen, folder: RunFolder) -> bool:
    """Return False if no draft has passed its check."""
    from teamrace.engine.client.draft_review import Review
    from teamrace.engine.client.run_handle import RunFailedError
    from teamrace.tui.screens.draft_screen import DraftScreen

    try:
        review = await in_thread(lambda: Review(folder))
    except RunFailedError:
        return False
    except UserError as error:
        screen.tell(error, is_error=True)
        return False
    screen.app.push_screen(DraftScreen(review, screen.state.config))
    return True


async def leave(screen: FeedScreen) -> None:
    choice: str | None = KEEP
    if isinstance(screen.feed, FolderFeed) and screen.feed.is_live:
        attach = wording.harmless(wording.command("attach", screen.feed.folder))
        text = Content(f"The run can go on without this terminal. Come back with\n{attach}")
        choice = await screen.app.push_screen_wait(Dialog("Leave", text, [KEEP, STOP, STAY]))
    if choice == KEEP or (choice == STOP and await send(screen, "stop")):
        screen.app.exit()
