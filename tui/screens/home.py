"""Live and past runs."""

from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import DataTable, Input, Static

from teamrace.engine.record.families import families
from teamrace.engine.record.listing import Entry, list_runs
from teamrace.engine.threads import in_thread
from teamrace.tui import wording
from teamrace.tui.messages import SetUp, Watch, Welcome
from teamrace.tui.palette import palette_of
from teamrace.tui.screens import housekeeping_forms
from teamrace.tui.screens.actions import HELP
from teamrace.tui.screens.resume_form import offer_to_resume
from teamrace.tui.widgets.key_bar import KeyBar
from teamrace.tui.widgets.setup_progress import SetupProgress
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import shorten

REFRESH_SECONDS = 3

_MARKS = {"running": "●", "loading": "●", "paused": "‖", "finished": "✓", "stopped": "■"}
_COLOURS = {"running": "success", "paused": "accent", "failed": "error", "unreadable": "error"}
_DEEPEST = 4


def _branch(depth: int) -> str:
    """It puts a run beneath the one that it started from."""
    return " " * (min(depth, _DEEPEST) - 1) + "└ " if depth else ""


class HomeScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "attach", "Open", priority=True, tooltip="Attach to this run"),
        Binding("r", "resume", "Resume", tooltip="Resume this run, with more budget if you like"),
        Binding("p", "replay", "Replay", tooltip="Replay this run"),
        Binding("a", "again", "Again", tooltip="Start again from its settings, and change them"),
        Binding("n", "new", "New", tooltip="Race an example, or your own problem"),
        Binding("f", "form", "Full form", tooltip="Set up any race, with all its settings"),
        Binding("d", "app.demo", "Demo", tooltip="Watch the demo"),
        Binding("slash", "filter", "Filter", tooltip="Filter by name, status, task or model"),
        Binding("m,f2", "rename", "Rename", False, tooltip="Give this run another name"),
        Binding("x,delete", "delete", "Delete", False, tooltip="Delete this run"),
        Binding("P", "prune", "Prune", False, tooltip="Empty the cache of what is quick to remake"),
        Binding("escape", "unfilter", show=False),
        Binding("down", "to_the_list", show=False),
        HELP,
        Binding("q", "app.quit", "Quit", tooltip="Leave the app. Live runs go on"),
    ]

    AUTO_FOCUS = "DataTable"

    _all: list[Entry] = []
    _entries: list[Entry] = []
    """Those that pass the filter."""
    _rows: object = None

    def compose(self) -> ComposeResult:
        yield Static("[b $primary]teamrace[/]  Runs", classes="title-bar")
        yield SetupProgress()
        yield Input(placeholder="Words of a name, status, task or model", compact=True)
        yield DataTable(cursor_type="row", classes="fill")
        yield Static(id="about", classes="box")
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(Input).display = False
        self._list()
        self.set_interval(REFRESH_SECONDS, self._list)

    @property
    def _entry(self) -> Entry | None:
        row = self.query_one(DataTable).cursor_row
        return self._entries[row] if row < len(self._entries) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self._entry.state if self._entry else None
        if action in ("rename", "delete"):
            return self._entry is not None and (state is None or state.ended)
        if action in ("attach", "replay", "again", "resume"):
            return state is not None and (action != "resume" or state.ended)
        return True

    @work(exclusive=True)
    async def _list(self) -> None:
        self._all = await in_thread(lambda: list_runs(self._all))
        self._show()

    @on(Input.Changed)
    def _show(self) -> None:
        found = [entry for entry in self._all if entry.matches(self.query_one(Input).value)]
        relatives = [relative for family in families(found) for relative in family]
        entries = [relative.entry for relative in relatives]
        table, current, colours = (
            self.query_one(DataTable),
            self._entry,
            palette_of(self.app).colours,
        )
        rows = [wording.run_row(entry) for entry in entries]
        self._entries = entries
        if (rows, colours) != self._rows:
            self._rows = rows, colours
            table.clear(columns=True).add_columns("status", "run", *wording.RUN_COLUMNS[2:])
            for relative, (name, status, *rest) in zip(relatives, rows, strict=True):
                style = getattr(colours, _COLOURS.get(status, "secondary"))
                first, *cells = (
                    Text(shorten(wording.harmless(" ".join(cell.split())), 40))
                    for cell in (name.rpartition("/")[2], *rest)
                )
                mark = Text(f"{_MARKS.get(status, '✗')} {status}", style)
                table.add_row(mark, Text.assemble(_branch(relative.depth), first), *cells)
            folders = [entry.folder for entry in entries]
            kept = [each for each in [current, *found[:1]] if each and each.folder in folders]
            table.move_cursor(row=folders.index(kept[0].folder) if kept else 0)
        self.on_data_table_row_highlighted()

    def on_data_table_row_highlighted(self) -> None:
        text = "No runs yet. n sets up a race, and d shows a demonstration."
        text = "No run has those words. esc shows all." if self._all else text
        if entry := self._entry:
            text = f"{entry.folder.path}\n{entry.fault}"
        if entry and (state := entry.state):
            model = state.model.name if state.model else "No model yet"
            text += f"{model}, for {wording.budget(state.config)}. {state.reason}\n"
            if state.parent:
                text += f"It started from {state.parent.source}. "
            text += wording.best(state, rounded=True)
        self.query_one("#about", Static).update(Content(wording.harmless(text)))
        self.refresh_bindings()

    def on_data_table_row_selected(self) -> None:
        self.action_attach()

    def action_attach(self) -> None:
        if self._entry and self._entry.state:
            self.post_message(Watch(self._entry.folder))

    @work
    async def action_resume(self) -> None:
        if (entry := self._entry) and await offer_to_resume(self.app, entry.folder):
            self.post_message(Watch(entry.folder))

    def action_replay(self) -> None:
        from teamrace.engine.viewing.replay_feed import ReplayFeed

        try:
            if self._entry:
                self.post_message(Watch(ReplayFeed(self._entry.folder)))
        except UserError as error:
            self.notify(wording.harmless(str(error)), severity="error", markup=False)

    def action_again(self) -> None:
        if self._entry and self._entry.state:
            self.post_message(SetUp(self._entry.state.config))

    def action_new(self) -> None:
        self.post_message(Welcome())

    def action_form(self) -> None:
        self.post_message(SetUp())

    def action_filter(self) -> None:
        self.query_one(Input).display = True
        self.query_one(Input).focus()

    def action_unfilter(self) -> None:
        self.query_one(Input).value, self.query_one(Input).display = "", False
        self.action_to_the_list()

    def action_to_the_list(self) -> None:
        self.query_one(DataTable).focus()

    @work(group="housekeeping")
    async def action_rename(self) -> None:
        if self._entry and await housekeeping_forms.rename(self.app, self._entry.folder):
            self._list()

    @work(group="housekeeping")
    async def action_delete(self) -> None:
        if self._entry and await housekeeping_forms.delete(self.app, self._entry):
            self._list()

    @work(group="housekeeping")
    async def action_prune(self) -> None:
        await housekeeping_forms.prune(self.app)
