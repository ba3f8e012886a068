"""Send a run's news through Apprise. A URL may hold a token, so none is ever stored or shown."""

import asyncio
import contextlib
import importlib.util
import logging
import time
from collections.abc import AsyncIterator, Sequence

from teamrace.engine.record.news import NewsWatch
from teamrace.engine.record.state import RunState
from teamrace.engine.task_groups import background
from teamrace.engine.threads import in_thread
from teamrace.verifiers.common.errors import UserError

LOOK_SECONDS = 1
SEND_SECONDS = 15
"""An alert that takes longer is given up, so that a dead service cannot keep a run from ending."""

_logger = logging.getLogger(__name__)


def require_alerts(urls: Sequence[str]) -> None:
    if not urls:
        return
    if not importlib.util.find_spec("apprise"):
        raise UserError(
            "--alert needs Apprise, which is an extra.",
            'In teamrace\'s folder, run: pip install ".[alerts]"',
        )
    import apprise

    for number, url in enumerate(urls, start=1):
        if not apprise.Apprise().add(url):
            which = f"--alert number {number}" if len(urls) > 1 else "--alert"
            raise UserError(
                f"Apprise cannot use the URL of {which}. It is not shown, as it may hold a token.",
                "Write it as in ntfy://TOPIC. https://appriseit.com lists the services.",
            )


@contextlib.asynccontextmanager
async def alerting(urls: Sequence[str], state: RunState, name: str) -> AsyncIterator[None]:
    """Tell of the run's news during the block, and of how it has ended after it."""
    watch = NewsWatch(state)

    async def tell() -> None:
        for text in watch.look(state, time.monotonic()):
            await asyncio.gather(*(_send(url, f"teamrace: {name}", text) for url in urls))

    async def keep_telling() -> None:
        while urls:
            await asyncio.sleep(LOOK_SECONDS)
            if not state.ended:
                await tell()

    async with background(keep_telling()):
        yield
    await tell()


async def _send(url: str, title: str, text: str) -> None:
    def notify() -> bool:
        import apprise

        return bool(apprise.Apprise(url).notify(text, title, body_format=apprise.NotifyFormat.TEXT))

    was_sent = False
    with contextlib.suppress(Exception):  # Its message could hold the URL.
        was_sent = await asyncio.wait_for(in_thread(notify), SEND_SECONDS)
    if not was_sent:
        _logger.warning("This alert could not be sent: %s", text)
