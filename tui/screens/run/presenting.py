"""The actions that show a run to an audience, and that go back to the ordinary screens."""

from textual.widgets import Checkbox, Input

from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.replay_feed import ReplayFeed, length_in_seconds
from teamrace.tui.messages import Watch
from teamrace.tui.screens.form import Form, Values
from teamrace.tui.screens.run.feed_screen import FeedScreen

_USUAL_LENGTH = "3m"
_ABOUT = (
    "The run is replayed from its start, with an opening card, captions and the story. "
    "To fit the length, it hurries through quiet stretches, and pauses at each new best. "
    "With no length, it plays at an even speed."
)


async def present(screen: FeedScreen) -> None:
    """A live run is shown as it goes on. Any other is replayed."""
    feed = screen.feed
    folder = feed.folder
    if not folder or (feed.is_live and not isinstance(feed, ReplayFeed)):
        screen.post_message(Watch(feed, is_presented=True))
        return
    replays = []

    async def prepare(values: Values) -> None:
        length = length_in_seconds(values["length"]) if values else None
        replay = await in_thread(lambda: ReplayFeed(folder, length=length))
        if isinstance(feed, ReplayFeed):
            replay.provenance = feed.provenance
        replays.append(replay)

    fields: dict[str, Input | Checkbox] = {"Length": Input(_USUAL_LENGTH, name="length")}
    if await screen.app.push_screen_wait(Form("Present", _ABOUT, fields, "Present", prepare)):
        screen.post_message(Watch(replays[-1], is_presented=True))


def stop_presenting(screen: FeedScreen) -> None:
    screen.post_message(Watch(screen.feed))
