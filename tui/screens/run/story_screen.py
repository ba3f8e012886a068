"""The story of a run, up to the moment at which this screen was opened."""

from collections.abc import Iterator
from typing import ClassVar

from rich.console import RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from teamrace.engine.threads import in_thread
from teamrace.engine.units import format_duration
from teamrace.engine.viewing.program import is_code
from teamrace.engine.viewing.shown_answers import Finding
from teamrace.engine.viewing.story import Story, story_of
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.answer_blocks import excerpt, program_blocks
from teamrace.tui.drawing.answer_picture import Drawn
from teamrace.tui.drawing.chart import TIME_STEPS, Chart, Series, round_ticks
from teamrace.tui.drawing.gap_scale import gap_scale, stairs
from teamrace.tui.drawing.lineage_rows import lineage_rows
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.story import sentences
from teamrace.tui.widgets.text_view import TextView

_MOST_LINES, _ANSWER_LINES = 12, 40


class StoryScreen(RunScreen):
    AUTO_FOCUS = "TextView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "save", "Save as a web page", tooltip="Save it in the working folder")
    ]

    _story: Story | None = None

    def body(self) -> ComposeResult:
        yield TextView()

    def first_actions(self) -> list[str]:
        return ["Save as a web page"]

    def version(self) -> object:
        return self.query_one(TextView).size

    async def load(self) -> None:
        view, folder = self.query_one(TextView), self.feed.folder
        assert folder
        if not self._story:
            view.show([Text("Reading the log…")])
            state = self.state.model_copy(deep=True)
            self._story = await in_thread(lambda: story_of(folder, state))
        view.border_title = "The story"
        view.show(self._blocks(self._story, *view.scrollable_content_region.size), keep_place=True)

    def _blocks(self, story: Story, width: int, height: int) -> Iterator[RenderableType]:
        state, colours = story.state, self.palette.colours
        yield prose.plain(sentences.title(state), f"bold {colours.accent}")
        yield from (prose.plain(f"{text}\n") for text in sentences.opening(state))
        rows = max(8, min(18, height // 2))
        if any(team.history for team in state.teams):
            yield from self._plot(story, min(width, 130), rows)
        if story.finding:
            yield from self._finding(story.finding, rows)
        if story.chain:
            about, links = sentences.chain(story)
            heading, lines = lineage_rows(links, colours, width)
            yield from (
                self._heading("The steps that led to it"),
                Text(f"{about}\n"),
                heading,
                *lines,
            )
        yield self._heading("The teams")
        for chapter in sentences.chapters(story):
            yield prose.plain(chapter.heading, f"bold {self.palette.team(chapter.number)}")
            yield Text(chapter.facts, colours.secondary)
            for name, items in chapter.lists.items():
                yield Text(f"  {name}", colours.secondary)
                yield from (Padding(prose.plain(item), (0, 0, 0, 4)) for item in items)
            yield Text()
        yield Text(sentences.untold(story), colours.secondary)

    def _heading(self, text: str) -> RenderableType:
        rule = Rule(Text(text, "bold"), align="left", style=self.palette.colours.secondary)
        return Padding(rule, (1, 0, 0, 0))

    def _plot(self, story: Story, width: int, height: int) -> list[Text]:
        state, scale, faint = story.state, gap_scale(story.state), self.palette.colours.secondary
        series = [
            Series(
                str(team.number),
                self.palette.team(team.number),
                stairs(team.history, "time", state.raced, scale),
            )
            for team in state.ranking()[:_MOST_LINES]
        ]
        ticks = round_ticks(state.raced, TIME_STEPS)
        chart = Chart(series, ticks, format_duration, faint, None, scale.score if scale else None)
        caption = "Each team's best"
        if scale:
            caption += ", on a log scale of the gap to the best"
        return [Text(caption, faint), *chart.render(width, height)]

    def _finding(self, finding: Finding, height: int) -> Iterator[RenderableType]:
        answer = finding.answer
        palette = self.palette
        yield self._heading("The answer")
        if answer.picture:
            yield Drawn(answer.picture, palette.colours, height)
        else:
            yield excerpt(finding.text, answer.file, palette, _ANSWER_LINES)
        if answer.is_head_start or not is_code(answer.file):
            yield self._heading("How it was found")
            yield from program_blocks(self.state, answer, finding.program, palette, _ANSWER_LINES)

    def action_save(self) -> None:
        from teamrace.tui.story.web_page import story_page

        if self._story:
            page = story_page(self._story).encode()
            self.save_here(f"story-{self.state.task.name}", ".html", page, "--story")
