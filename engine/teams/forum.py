"""A team's append-only forum."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from teamrace.engine.record.events import Post, PostedFile, PostedSubmission, PostRead
from teamrace.engine.teams.team_store import Heading, TeamPast, TeamStore

MAX_TITLE, MAX_BODY, NEWEST_LISTED = 120, 64_000, 100
MANAGER = 1


class Forum:
    def __init__(self, team: int, store: TeamStore, past: TeamPast, *, managed: bool) -> None:
        self._managed = managed
        self.headings = list(past.posts)
        self._before = past.round.posts_before
        """Numbers go on from round to round, so that each names one post in the log."""
        self._team = team
        self._store = store
        self._posting = asyncio.Lock()
        self._read: defaultdict[int | None, set[int]] = defaultdict(set)
        for agent, post in [*past.reads, *((post.agent, post.id) for post in past.posts)]:
            self._read[agent].add(post)

    async def post(
        self,
        agent: int | None,
        title: str,
        body: str,
        best: float | None,
        files: Sequence[PostedFile] = (),
        submission: PostedSubmission | None = None,
        to: int | None = None,
    ) -> Post:
        """Store a post. `agent` is None for a person's hint, which may be `to` one agent alone."""
        async with self._posting:
            post = Post(
                team=self._team,
                agent=agent,
                id=self._before + len(self.headings) + 1,
                title=" ".join(title.split()),  # One line, so that it cannot pose as other entries.
                body=body,
                author_best=best,
                files=list(files),
                submission=submission,
                to=to,
            )
            seq = await self._store.emit(post)
            self.headings.append(
                Heading(seq=seq, id=post.id, agent=agent, title=post.title, author_best=best, to=to)
            )
            self._read[agent].add(post.id)
        return post

    def listing(self, agent: int) -> list[tuple[Heading, bool]]:
        """The newest posts and all unread ones, newest first, each with whether it is unread."""
        read = self._read[agent]
        older = self._before + len(self.headings) - NEWEST_LISTED
        return [
            (post, post.id not in read)
            for post in reversed(self.headings)
            if (post.id > older or post.id not in read) and self._may_read(agent, post)
        ]

    def unread(self, agent: int) -> int:
        read = self._read[agent]
        return sum(post.id not in read and self._may_read(agent, post) for post in self.headings)

    def oldest_unread(self, agent: int, *, is_addressed: bool) -> int | None:
        """With `is_addressed`, only posts that are for one agent count."""
        posts = [post for post in self.headings if post.to] if is_addressed else self.headings
        unread = (post for post in posts if post.id not in self._read[agent])
        return next((post.id for post in unread if self._may_read(agent, post)), None)

    def readable(self, agent: int) -> list[int]:
        return [post.id for post in self.headings if self._may_read(agent, post)]

    async def find(self, agent: int, post_id: int) -> Post | None:
        place = post_id - self._before - 1
        heading = self.headings[place] if 0 <= place < len(self.headings) else None
        return (
            await self._store.post(heading) if heading and self._may_read(agent, heading) else None
        )

    def _may_read(self, agent: int, post: Heading) -> bool:
        """Under a manager, workers cannot read each other."""
        if post.to:
            return post.to == agent
        return not self._managed or agent == MANAGER or post.agent in (None, MANAGER, agent)

    def mark_read(self, agent: int, post: Post) -> PostRead:
        """Return the event for this read, which the caller stores."""
        self._read[agent].add(post.id)
        return PostRead(team=self._team, agent=agent, id=post.id, author=post.agent)
