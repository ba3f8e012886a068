"""A team's append-only forum."""

from collections import defaultdict

from teamrace.engine.record.events import Emit, Post, PostRead

MAX_TITLE, MAX_BODY, NEWEST_LISTED = 120, 64_000, 100


class Forum:
    def __init__(self, team: int, emit: Emit) -> None:
        self._team = team
        self._emit = emit
        self._posts: list[Post] = []
        self._read: defaultdict[int, set[int]] = defaultdict(set)

    def __len__(self) -> int:
        return len(self._posts)

    async def post(self, agent: int, title: str, body: str, author_best: float | None) -> Post:
        post = Post(
            team=self._team,
            agent=agent,
            id=len(self._posts) + 1,
            title=" ".join(title.split()),  # One line, so that it cannot pose as other entries.
            body=body,
            author_best=author_best,
        )
        self._posts.append(post)
        self._read[agent].add(post.id)
        await self._emit(post)
        return post

    def listing(self, agent: int) -> list[tuple[Post, bool]]:
        """The newest posts and all unread ones, newest first, each with whether it is unread."""
        read, older = self._read[agent], len(self._posts) - NEWEST_LISTED
        return [
            (post, post.id not in read)
            for post in reversed(self._posts)
            if post.id > older or post.id not in read
        ]

    async def read(self, agent: int, post_id: int) -> Post | None:
        if not 1 <= post_id <= len(self._posts):
            return None
        post = self._posts[post_id - 1]
        self._read[agent].add(post_id)
        await self._emit(PostRead(team=self._team, agent=agent, id=post_id, author=post.agent))
        return post
