"""One agent: its transcript as it grows, and an inspector for each turn."""

import os
import subprocess
from typing import ClassVar

from rich.console import RenderableType
from rich.rule import Rule
from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from teamrace.engine.child_processes import python_module
from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.state import AgentState
from teamrace.engine.threads import in_thread
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.folder_feed import FolderFeed
from teamrace.engine.viewing.turns import Turn, prompt_parts, turns_of
from teamrace.tui.drawing import prose
from teamrace.tui.drawing.turn_details import calls_with_results, turn_row, usage_line
from teamrace.tui.screens.run.feed_screen import Focus, Screens
from teamrace.tui.screens.run.run_screen import RunScreen
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.tab_row import TabRow, tab_bindings
from teamrace.tui.widgets.text_view import TextView

_TABS = {
    "Transcript": "Show the transcript up to this turn",
    "Prompt": "Show the exact prompt of this turn",
    "Reply": "Show the raw reply of this turn",
    "Calls": "Show this turn's calls, results and verdicts",
}
_LAST_SUBMISSIONS: dict[str, object] = {"types": ["submission"], "limit": 50, "newest": True}


class AgentScreen(RunScreen):
    STAYS_BENEATH = True
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        *tab_bindings(_TABS),
        Binding("o", "files", "Files", tooltip="Browse this agent's files"),
        Binding(
            "exclamation_mark",
            "shell",
            "Shell",
            False,
            tooltip="Open a shell in this agent's sandbox",
        ),
        Binding(
            "right",
            "next_agent(1)",
            "Next agent",
            False,
            priority=True,
            tooltip="Go to the next agent",
        ),
        Binding(
            "left",
            "next_agent(-1)",
            "Previous agent",
            False,
            priority=True,
            tooltip="Go to the previous agent",
        ),
        Binding(
            "left_square_bracket",
            "older(1)",
            "Older",
            False,
            tooltip="Show the transcript before the hand-over",
        ),
        Binding(
            "right_square_bracket",
            "older(-1)",
            "Newer",
            False,
            tooltip="Show the transcript after the hand-over",
        ),
    ]

    def __init__(self, feed: Feed, focus: Focus, screens: Screens) -> None:
        super().__init__(feed, focus, screens)
        self._wanted, focus.event = focus.event, None
        self._older = 0
        self._turns: dict[int, Turn] = {}
        self._blocks: dict[tuple[int, str], list[RenderableType]] = {}
        """By event and theme, so that the view need not lay them out again."""
        self._transcript: list[RenderableType] = []
        self._showing: object = None
        self._writing = ""

    @property
    def _agent(self) -> AgentState:
        return self.team.agents[self.focus_on.agent - 1]

    def body(self) -> ComposeResult:
        yield TabRow([*_TABS])
        yield Horizontal(Rows(), TextView(), classes="fill")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("files", "shell"):
            return isinstance(self.feed, FolderFeed) and not self.team.disk
        return super().check_action(action, parameters)

    def chosen_event(self) -> events.AnyEvent | None:
        turn = self._turns.get(self.query_one(Rows).key or 0)
        effects = reversed(turn.effects if turn else [])
        return next((each for each in effects if isinstance(each, events.VerdictGiven)), None)

    def version(self) -> object:
        tab, turn = self.query_one(TabRow).active, self.query_one(Rows).key
        return self.team.last_seq, self.focus_on.agent, self._older, tab, turn

    def paint(self) -> None:
        writing = self.feed.writing.get(self.team.number, {}).get(self.focus_on.agent, "")
        if writing != self._writing:
            self._writing = writing
            self._show_transcript(keep_place=True)

    async def load(self) -> None:
        rows, view = self.query_one(Rows), self.query_one(TextView)
        wanted = await self._turn_back_to(self._wanted) if self._wanted else 0
        self._older = max(0, min(self._older, self._agent.contexts - 1))  # A replay can go back.
        self._turns = await self._fetch_turns()
        rows.border_title = f"Team {self.team.number} · agent {self.focus_on.agent}"
        contexts = self._agent.contexts
        place = f"context {contexts - self._older} of {contexts}"
        rows.border_subtitle = place if contexts > 1 else ""
        doing = self._agent.doing
        is_draft = bool(self.state.config.drafting)
        rows.show(
            [(n, turn_row(n, turn, doing, is_draft=is_draft)) for n, turn in self._turns.items()],
            follow=True,
        )
        for holder in (n for n, turn in self._turns.items() if wanted and turn.holds(wanted)):
            rows.go_to(holder)
        tab, number = self.query_one(TabRow).active, rows.key
        turns = {n: turn for n, turn in self._turns.items() if number and n <= number}
        view.border_title = usage_line(number or 0, turns[number]) if number else ""
        showing = (
            self.focus_on.agent,
            self._older,
            tab,
            "last" if turns == self._turns else number,
        )
        keep_place, self._showing = showing == self._showing, showing
        self._transcript = []
        if not turns:
            view.show([])
        elif tab == "transcript":
            self._transcript = self._transcript_of(turns)
            self._show_transcript(keep_place=keep_place)
        else:
            view.show(
                await self._inspect(tab, [*turns.values()]),
                follow=tab == "prompt",
                keep_place=keep_place,
            )

    async def _turn_back_to(self, event: events.AnyEvent) -> int:
        """Choose the transcript and the tab that show an event. Returns the `seq` to look for."""
        self._wanted = None
        own = Query(team=event.team, agent=event.agent)
        if isinstance(event, events.VerdictGiven):  # It may have come long after its submission.
            self.query_one(TabRow).active = "calls"
            number, until = event.submission, event.seq
            while found := await self.feed.find(
                own.model_copy(update=_LAST_SUBMISSIONS | {"until": until})
            ):
                event, until = found[0], found[0].seq - 1
                if own_one := [each for each in found if getattr(each, "id", 0) == number]:
                    event = own_one[0]
                    break
        later = {"types": ["message"], "kind": "start", "after": event.seq, "until": self.state.seq}
        self._older = len(await self.feed.find(own.model_copy(update=later)))
        return event.seq

    async def _fetch_turns(self) -> dict[int, Turn]:
        """By their numbers in the whole run."""
        own = Query(team=self.team.number, agent=self.focus_on.agent)
        start, count, until = self._agent.started_seq, self._agent.spent.turns, self.state.seq
        for back in range(self._older + 1):
            found = await self.feed.find(
                own.model_copy(update={"after": start - 1, "until": until})
            )
            if back:  # Its submissions may have been scored again since.
                later = await self.feed.find(
                    own.model_copy(update={"types": ["verdict"], "after": until})
                )
                found += [event for event in later if getattr(event, "stage", "") == "rescore"]
            turns = turns_of(found)
            count -= len(turns) - 1
            if back < self._older:
                last_start = {"types": ["message"], "kind": "start", "limit": 1, "newest": True}
                earlier = await self.feed.find(
                    own.model_copy(update=last_start | {"until": start - 1})
                )
                start, until = earlier[0].seq if earlier else 1, start - 1
        is_over = self._older or self._agent.ended or not self.feed.is_live
        return dict(enumerate(turns[:-1] if is_over else turns, start=count + 1))

    def _transcript_of(self, turns: dict[int, Turn]) -> list[RenderableType]:
        known, self._blocks = self._blocks, {}
        blocks: list[RenderableType] = []
        for number, turn in turns.items():
            blocks.append(
                Rule(f"turn {number}", align="left", style=self.palette.colours.secondary)
            )
            for event in [*turn.told, *filter(None, [turn.event]), *turn.effects]:
                if (
                    event.type not in ("post", "post_read", "verdict")
                    or getattr(event, "outcome", "") == "failure"
                ):
                    key = event.seq, self.app.theme
                    self._blocks[key] = known.get(key) or [*prose.event_blocks(event, self.palette)]
                    blocks += self._blocks[key]
        return blocks

    def _show_transcript(self, *, keep_place: bool) -> None:
        if self._transcript:
            turn = self._turns.get(self.query_one(Rows).key or 0)
            is_under_way = self._writing and turn and not turn.event
            live = [prose.plain(f"✎ {self._writing}", "italic")] if is_under_way else []
            self.query_one(TextView).show(
                self._transcript + live, follow=True, keep_place=keep_place
            )

    async def _inspect(self, tab: str, turns: list[Turn]) -> list[RenderableType]:
        event, model = turns[-1].event, self.state.model_of(self.team)
        if tab == "prompt":
            began = turns[0].told[0].seq if turns[0].told else None  # Each round has its own brief.
            briefs = Query(types=["team_started"], team=self.team.number, until=began)
            started = next(reversed(await self.feed.find(briefs)), None)
            if not (model and isinstance(started, events.TeamStarted) and turns[0].inputs):
                return [Text("The agent has not started yet.")]
            parts = await in_thread(lambda: prompt_parts(model, started.brief, turns))
            return [*prose.headed(parts, self.palette)]
        if not event:
            return [Text("This turn has no reply yet.")]
        if tab == "calls":
            return calls_with_results(turns[-1], self.palette) or [Text("It called no tool.")]
        apart = event.reply.served and event.reply.served.thinking_field
        thinking = [prose.plain(f"{apart}: {event.reply.thinking}\n", "italic")] if apart else []
        return [*thinking, prose.plain(event.reply.raw)]

    def on_tabs_tab_activated(self) -> None:
        self.repaint()

    def on_option_list_option_highlighted(self) -> None:
        self.repaint()

    def action_tab(self, name: str) -> None:
        """The turn that is still to come has no reply to inspect, so the one before is shown."""
        rows = self.query_one(Rows)
        if name in ("reply", "calls") and rows.key and not self._turns[rows.key].event:
            rows.go_to(rows.key - 1)
        self.query_one(TabRow).active = name

    def action_next_agent(self, step: int) -> None:
        self.focus_on.agent = (self.focus_on.agent + step - 1) % self.team.spec.size + 1
        self.action_older(-self._older)

    def action_older(self, step: int) -> None:
        self._older = max(0, min(self._older + step, self._agent.contexts - 1))
        self.query_one(Rows).show([])
        self._loaded = None
        self.repaint()

    def action_files(self) -> None:
        self.open("files")

    def action_shell(self) -> None:
        assert self.feed.folder
        who = ["--team", str(self.team.number), "--agent", str(self.focus_on.agent)]
        command = [*python_module("teamrace.tui"), "shell", os.fspath(self.feed.folder.path), *who]
        try:
            with self.app.suspend():
                result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
        except SuspendNotSupported:
            self.tell("This terminal cannot be handed over. Use `teamrace shell`.", is_error=True)
            return
        if result.returncode:
            self.tell(result.stderr.strip(), is_error=True)
