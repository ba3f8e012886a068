"""What the tabs of the screens for the best and for a comparison show of one answer."""

from rich.console import RenderableType
from rich.text import Text

from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.answer_text import answer_text, difference
from teamrace.engine.viewing.program import program_of
from teamrace.engine.viewing.shown_answers import Answer
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_blocks import program_blocks
from teamrace.tui.screens.run.feed_screen import FeedScreen


async def _text(screen: FeedScreen, answer: Answer) -> str:
    data = await screen.feed.answer(answer.file, answer.sha256)
    return await in_thread(lambda: answer_text(answer.file, data))


async def source(screen: FeedScreen, answer: Answer) -> Text:
    text = await _text(screen, answer)
    palette = screen.palette
    return await in_thread(lambda: prose.source(text, answer.file, palette))


async def diff(screen: FeedScreen, before: Answer, after: Answer) -> Text:
    old = await _text(screen, before)
    new = await _text(screen, after)
    changes = await in_thread(lambda: difference(old, new))
    return prose.diff(changes, screen.palette) if changes else Text("No line differs.")


async def program(screen: FeedScreen, answer: Answer) -> list[RenderableType]:
    folder = screen.feed.folder
    if not folder:
        return [Text("The agents' files are in the run's folder, which this view lacks.")]
    verdict = answer.verdict
    state = screen.state
    palette = screen.palette

    def blocks() -> list[RenderableType]:
        found = program_of(folder, verdict) if verdict else None
        return program_blocks(state, answer, found, palette)

    return await in_thread(blocks)
