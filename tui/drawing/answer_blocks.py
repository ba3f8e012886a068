"""An answer and its program, as the app's screens show them."""

from rich.console import RenderableType
from rich.rule import Rule
from rich.text import Text

from teamrace.engine.record.state import RunState
from teamrace.engine.viewing.program import Program
from teamrace.engine.viewing.shown_answers import Answer
from teamrace.tui.answer_words import how_found, program_parts
from teamrace.tui.drawing import prose
from teamrace.tui.themes import Palette


def excerpt(text: str, file: str, palette: Palette, most_lines: int | None) -> Text:
    lines = text.rstrip().split("\n")
    shown = prose.source("\n".join(lines[:most_lines]), file, palette)
    if most_lines and len(lines) > most_lines:
        more = f"\n… b shows all {len(lines):,} lines."
        shown.append(more, palette.colours.secondary)
    return shown


def program_blocks(
    state: RunState,
    answer: Answer,
    program: Program | None,
    palette: Palette,
    most_lines: int | None = None,
) -> list[RenderableType]:
    blocks: list[RenderableType] = [prose.plain(how_found(state, answer, program))]
    for heading, file, text in program_parts(program) if program else ():
        blocks.append(Rule(prose.plain(heading), align="left", style=palette.colours.secondary))
        blocks.append(excerpt(text, file, palette, most_lines))
    return blocks
