"""Search and filter all that was said in a run."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.widgets import Input, Select

from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.screens.run.run_screen import SOURCE, RunScreen
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.text_view import TextView
from teamrace.verifiers.common.errors import UserError

NEWEST = 200

_KINDS = {
    "posts": "post",
    "replies": "turn",
    "results": "tool_result",
    "verdicts": "verdict",
    "told": "message",
}
_SIGNS = {"post": "✉", "turn": "›", "tool_result": "←", "verdict": "=", "message": "–"}
_TYPING_SECONDS = 0.25


class SearchScreen(RunScreen):
    AUTO_FOCUS = "#text"
    BINDINGS: ClassVar[list[BindingType]] = [SOURCE, Binding("down", "results", show=False)]

    _found: dict[int, events.AnyEvent] = {}

    def body(self) -> ComposeResult:
        with Horizontal(classes="filters"):
            yield Input(placeholder="Search for…", compact=True, id="text")
            yield Select([*_KINDS.items()], prompt="all kinds", compact=True)
            for name in ("team", "agent"):
                yield Input(
                    placeholder=f"any {name}", restrict=r"[0-9]{0,5}", compact=True, id=name
                )
        yield Container(Rows(), TextView(), classes="split")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "source":  # In the filters, Enter has other work.
            return isinstance(self.focused, Rows | TextView)
        return super().check_action(action, parameters)

    def chosen_event(self) -> events.AnyEvent | None:
        return self._found.get(self.query_one(Rows).key or 0)

    def on_option_list_option_selected(self) -> None:
        self.action_source()

    def on_mount(self) -> None:
        self._search()

    @on(Input.Changed)
    @on(Select.Changed)
    @on(Input.Submitted)
    @work(exclusive=True, group="search")
    async def _search(self) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        text, team, agent = (entry.value for entry in self.query(Input))
        kind, rows = self.query_one(Select).selection, self.query_one(Rows)
        query = Query(
            types=[kind] if kind else [*_KINDS.values()],
            team=int(team or 0) or None,
            agent=int(agent or 0) or None,
            text=text.strip(),
            limit=NEWEST,
            newest=True,
        )
        rows.border_title = "Searching…"
        try:
            self._found = {event.seq: event for event in reversed(await self.feed.find(query))}
        except UserError as error:
            self.tell(error, is_error=True)
        count = len(self._found)
        rows.border_title = f"The newest {count}" if count == NEWEST else f"{count} found"
        rows.show([(seq, self._row(event, query.text)) for seq, event in self._found.items()])
        self.on_option_list_option_highlighted()

    @on(Input.Submitted)
    def action_results(self) -> None:
        self.query_one(Rows).focus()

    def on_option_list_option_highlighted(self) -> None:
        event = self.chosen_event()
        self.query_one(TextView).show(prose.event_blocks(event, self.palette) if event else [])

    def _row(self, event: events.AnyEvent, wanted: str) -> Text:
        whole = " ".join(getattr(event, name, "") for name in ("title", "body", "feedback", "text"))
        if isinstance(event, events.Turn):
            reply = event.reply
            calls = [f"{c.name} {' '.join(map(str, c.arguments.values()))}" for c in reply.calls]
            whole = " ".join([reply.text, *calls, reply.thinking])
        elif isinstance(event, events.VerdictGiven):
            whole = f"{wording.score(event.score) if event.valid else event.outcome} {whole}"
        start = max(0, whole.lower().find(wanted.lower()) - 12)
        words = " ".join(whole[start : start + 300].split())
        excerpt = prose.plain(f"…{words}" if start else words)
        excerpt.highlight_words([wanted] if wanted else [], "bold underline", case_sensitive=False)
        who = f"t{event.team} {f'a{event.agent}' if event.agent else 'you'}"
        return Text.assemble(f"{who:<7} {_SIGNS[event.type]} ", excerpt)
