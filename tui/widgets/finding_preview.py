"""A first look at a run's answer, beside the start of the program that made it."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.widget import Widget

from teamrace.engine.viewing.shown_answers import Finding
from teamrace.tui.answer_words import program_parts
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.palette import palette_of


class FindingPreview(Widget):
    def __init__(self, finding: Finding) -> None:
        super().__init__()
        self._finding = finding

    def render(self) -> RenderableType:
        palette = palette_of(self.app)
        answer = self._finding.answer
        program = self._finding.program
        rows = self.size.height - 1
        shown: RenderableType = self._start_of(self._finding.text, answer.file)
        if answer.picture:
            shown = Drawn(answer.picture, palette.colours, rows)
        if not program:
            return Group(Text("The answer (b shows more)", palette.colours.secondary), shown)
        heading, file, text = program_parts(program)[0 if program.is_inline else 1]
        if program.is_inline:
            heading = "a command"
        table = Table.grid(expand=True, padding=(0, 2))
        table.add_column(ratio=2)
        table.add_column(ratio=3, no_wrap=True)
        headings = ["The answer", f"Found by {heading} (b shows more)"]
        table.add_row(*(prose.plain(each, palette.colours.secondary) for each in headings))
        table.add_row(shown, self._start_of(text, file))
        return table

    def _start_of(self, text: str, file: str) -> Text:
        start = "\n".join(text.split("\n")[: self.size.height])
        shown = prose.source(start, file, palette_of(self.app))
        shown.no_wrap = True
        shown.overflow = "ellipsis"
        return shown
