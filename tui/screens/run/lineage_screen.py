"""How a team's best came about: who posted, who read it, and who improved after reading."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.viewing.feed import Feed
from teamrace.engine.viewing.lineage import TYPES, Link, lineage
from teamrace.tui import wording
from teamrace.tui.drawing.lineage_rows import lineage_rows
from teamrace.tui.screens.run.feed_screen import Focus, Screens
from teamrace.tui.screens.run.one_team_screen import OneTeamScreen
from teamrace.tui.screens.run.run_screen import SOURCE
from teamrace.tui.widgets.rows import Rows

NEWEST = 300


class LineageScreen(OneTeamScreen):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [SOURCE]

    def __init__(self, feed: Feed, focus: Focus, screens: Screens) -> None:
        """It opens on the team that leads, unless the user has chosen one.

        It then has a focus of its own, so that the screens beneath keep their team.
        """
        super().__init__(feed, focus, screens)
        self._links: list[Link] = []
        if (best := self.state.best) and best.team and not focus.is_chosen:
            self.focus_on = Focus(best.team)

    def body(self) -> ComposeResult:
        yield Static(classes="columns")
        yield Rows().add_class("fill")

    def version(self) -> object:
        return self.team.number, self.team.best, self.size.width

    def chosen_event(self) -> events.AnyEvent | None:
        seq = self.query_one(Rows).key
        return next((link.event for link in self._links if link.event.seq == seq), None)

    def on_option_list_option_selected(self) -> None:
        self.action_source()

    async def load(self) -> None:
        team, best, rows = self.team.number, self.team.best, self.query_one(Rows)
        links, rows.border_title = [], f"Team {team} has no valid answer yet"
        if best:
            found = await self.feed.find(Query(types=TYPES, team=team, until=best.seq))
            found += await self.feed.find(Query(types=["scores_cleared"], until=best.seq))
            links = lineage(sorted(found, key=lambda e: e.seq), self.state.task.goal, best.seq)
            has_read = any(isinstance(link.event, events.PostRead) for link in links)
            alone = "" if has_read else ", with no post read on the way"
            rows.border_title = f"How team {team} reached {wording.score(best.score)}{alone}"
        rows.border_subtitle = "the log shows order, not cause · ← → other teams"
        self._links = links[-NEWEST:]
        heading, texts = lineage_rows(self._links, self.palette.colours, self.size.width)
        self.query_one(".columns", Static).update(heading)
        seqs = (link.event.seq for link in self._links)
        rows.show([*zip(seqs, texts, strict=True)], follow=True)
