"""The report on a run that has ended."""

from textual.app import ComposeResult

from teamrace.engine.threads import in_thread
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.text_view import TextView


class ReportScreen(RunScreen):
    AUTO_FOCUS = "TextView"

    def body(self) -> ComposeResult:
        yield TextView()

    def version(self) -> object:
        return self.size

    async def load(self) -> None:
        # These load slowly, and few runs have a report.
        from teamrace.engine.analysis.evidence import from_runs
        from teamrace.engine.analysis.report import make_report
        from teamrace.tui.report.terminal import blocks

        assert self.feed.folder
        runs = [(self.feed.folder, self.state)]
        view = self.query_one(TextView)
        report = await in_thread(lambda: make_report(from_runs(runs), None))
        view.show(blocks(report, view.scrollable_content_region.width))
