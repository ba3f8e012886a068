"""Judge an answer beside a run, without adding to its log."""

from typing import BinaryIO

from teamrace.engine.client.prompter import Prompter
from teamrace.engine.threads import in_thread
from teamrace.tasks.preparing.consent import NotAllowedError
from teamrace.tui.screens.run.feed_screen import FeedScreen
from teamrace.tui.screens.trust_dialog import ask_to_trust
from teamrace.verifiers.common.errors import file_error
from teamrace.verifiers.verdict import Verdict


async def judge_aside(screen: FeedScreen, answer: str | BinaryIO) -> Verdict:
    """Call it from a worker. It uses the task as it is now, and raises a UserError if it cannot."""
    from teamrace.engine.client.verifying import judge_file

    config = screen.state.config
    while True:
        try:
            verdict, _ = await in_thread(
                lambda: judge_file(config, answer, sandbox=config.sandbox, prompter=Prompter())
            )
        except NotAllowedError as error:
            if not await ask_to_trust(screen.app, error.question):
                raise
        except OSError as error:
            raise file_error(error) from None
        else:
            return verdict
        if not isinstance(answer, str):
            answer.seek(0)
