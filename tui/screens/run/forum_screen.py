"""A team's forum, with who has read each post."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container

from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.units import counted
from teamrace.tui import wording
from teamrace.tui.drawing import prose
from teamrace.tui.screens.run.one_team_screen import OneTeamScreen
from teamrace.tui.screens.run.run_screen import SOURCE
from teamrace.tui.widgets.rows import Rows
from teamrace.tui.widgets.text_view import TextView

NEWEST, NEWEST_READS = 300, 5000


class ForumScreen(OneTeamScreen):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [SOURCE]

    _posts: dict[int, events.Post] = {}
    _readers: dict[int, dict[int, float]] = {}
    """By post and reader, when it was first read."""
    _shown: tuple[object, ...] = ()

    def body(self) -> ComposeResult:
        yield Container(Rows(), TextView(), classes="split")

    def version(self) -> object:
        return self.team.number, self.team.posts, self.team.reads

    def chosen_event(self) -> events.Post | None:
        return self._posts.get(self.query_one(Rows).key or 0)

    async def load(self) -> None:
        team, rows = self.team, self.query_one(Rows)
        query = Query(types=["post"], team=team.number, limit=NEWEST, newest=True)
        posts = {e.seq: e for e in await self.feed.find(query) if isinstance(e, events.Post)}
        reads = {"types": ["post_read"], "after": min(posts, default=0), "limit": NEWEST_READS}
        readers = defaultdict[int, dict[int, float]](dict)
        for read in await self.feed.find(query.model_copy(update=reads)):
            if isinstance(read, events.PostRead) and read.agent != read.author:
                readers[read.id].setdefault(read.agent, read.elapsed or 0)
        self._posts, self._readers = posts, readers
        rows.border_title = f"Team {team.number}'s forum · {counted(team.posts, 'post')}"
        rows.border_subtitle = (
            "search finds older ones" if team.posts > NEWEST else "← → other teams"
        )
        rows.show([(seq, self._row(post)) for seq, post in reversed(posts.items())])
        self.on_option_list_option_highlighted()

    def on_option_list_option_selected(self) -> None:
        self.action_source()

    def on_option_list_option_highlighted(self) -> None:
        post = self.chosen_event()
        shown = post, self.team.number, self.app.theme, post and self._readers[post.id]
        if shown != self._shown:
            empty = "No posts yet." if self.team.spec.size > 1 else "A solo agent has no forum."
            blocks = self._blocks(post) if post else [Text(empty, self.palette.colours.secondary)]
            self.query_one(TextView).show(blocks, keep_place=shown[:1] == self._shown[:1])
            self._shown = shown

    def _blocks(self, post: events.Post) -> Iterator[RenderableType]:
        author = f"agent {post.agent}, whose best was {wording.score(post.author_best)}"
        person = f"a person, for agent {post.to} alone" if post.to else "a person"
        when = wording.clock(post.elapsed or 0)
        readers = [f"a{agent} at {wording.clock(t)}" for agent, t in self._readers[post.id].items()]
        yield prose.plain(post.title, "bold")
        yield Text(
            f"Post {post.id} at {when}, by {author if post.agent else person}\n"
            f"Read by {', '.join(readers) or 'no one'}\n",
            self.palette.colours.secondary,
        )
        yield from prose.post_blocks(post, self.palette)

    def _row(self, post: events.Post) -> Text:
        author, count = f"a{post.agent}" if post.agent else "you", len(self._readers[post.id])
        read = f"↳{count}" if count else ""
        return Text.assemble(f"{post.id:>3} {author:<4}{read:<4}", prose.plain(post.title))
