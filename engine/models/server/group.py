"""The agents who may use a server now. The others wait, so that they evict nobody's cache.

An agent keeps its place for several turns. The place then goes to the team that has written
least for each member. Until the server's cache proves too small, everyone has a place at once.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass

from teamrace.engine.models.protocol import Speaker, Usage
from teamrace.engine.models.server.group_size import Answered, GroupSize

LEAST_TURNS, MOST_TURNS = 4, 12
"""An agent stays for about half as many turns as its whole team has had, within these. So no team
gets far ahead, even in a short race."""
SHORTEST_ABSENCE, LONGEST_ABSENCE = 1, 30
"""A place is kept during a tool call for twice as long as reading the transcript took, within
these seconds."""
LEAST_LOST_TOKENS = 64
"""Servers cache whole blocks, and some go back to a checkpoint, so a few tokens are always lost."""


@dataclass
class _Transcript:
    first_prompt: int
    last_prompt: int

    def was_read_again(self, cached_tokens: int) -> bool:
        """The first prompt is mostly shared with other agents, so it may be cached anyway."""
        own = self.last_prompt - self.first_prompt
        return self.last_prompt - cached_tokens > max(LEAST_LOST_TOKENS, own / 2)


@dataclass
class _Place:
    turns_left: int
    is_new: bool = True
    reading_seconds: float = 0
    expiry: asyncio.TimerHandle | None = None


@dataclass(eq=False)
class Visit:
    """One request, from when it has its place."""

    group: "Group"
    started: float
    first_text: float | None = None
    usage: Usage | None = None

    def note_text(self) -> None:
        if self.first_text is None:
            self.first_text = asyncio.get_running_loop().time()
            self.group.note_writing()

    def note_usage(self, usage: Usage | None, *, tells_of_cache: bool) -> None:
        self.usage = usage
        self.group.tells_of_cache |= tells_of_cache


class Group:
    def __init__(self) -> None:
        self.size = GroupSize()
        self.tells_of_cache = False
        """Whether the server has ever reported cached tokens. vLLM leaves out a count of 0."""
        self._places: dict[Speaker, _Place] = {}
        self._waiting: dict[Speaker, asyncio.Event] = {}
        self._transcripts: dict[Speaker, _Transcript] = {}
        self._written: Counter[int] = Counter()
        """Output tokens, by team."""
        self._turns: Counter[int] = Counter()
        self._asking = 0
        self._writing = 0
        self._most_writing = 0

    @contextlib.asynccontextmanager
    async def visit(self, speaker: Speaker) -> AsyncIterator[Visit]:
        """The block starts when the agent has a place. One whose request fails loses it."""
        try:
            place = await self._take_place(speaker)
            visit = Visit(self, asyncio.get_running_loop().time())
            self._asking += 1
            try:
                yield visit
                self._learn(speaker, place, visit)
            finally:
                self._asking -= 1
                self._writing -= visit.first_text is not None
        except BaseException:
            self._leave(speaker)
            raise
        self._stay_or_leave(speaker, place, visit)

    def forget(self, speaker: Speaker) -> None:
        """The agent's transcript has ended."""
        self._transcripts.pop(speaker, None)
        if speaker not in self._waiting:
            self._leave(speaker)

    def note_writing(self) -> None:
        self._writing += 1
        self._most_writing = max(self._most_writing, self._writing)

    async def _take_place(self, speaker: Speaker) -> _Place:
        while speaker not in self._places:
            admitted = self._waiting.setdefault(speaker, asyncio.Event())
            self._let_in()
            await admitted.wait()
        place = self._places[speaker]
        if place.expiry:
            place.expiry.cancel()
        return place

    def _learn(self, speaker: Speaker, place: _Place, visit: Visit) -> None:
        if not (usage := visit.usage):
            return
        was_read_again = None
        transcript = self._transcripts.get(speaker)
        if not transcript:
            transcript = self._transcripts[speaker] = _Transcript(usage.input_tokens, 0)
        elif self.tells_of_cache and not (self.size.limit and place.is_new):
            was_read_again = transcript.was_read_again(usage.cached_tokens)
        transcript.last_prompt = usage.input_tokens
        self._written[speaker.team] += usage.output_tokens
        self._turns[speaker.team] += 1
        now = asyncio.get_running_loop().time()
        seconds = now - visit.started
        self.size.note(
            Answered(
                usage.output_tokens, seconds, was_read_again, self._asking, self._most_writing
            ),
            now,
        )
        self._most_writing = self._writing - (visit.first_text is not None)

    def _stay_or_leave(self, speaker: Speaker, place: _Place, visit: Visit) -> None:
        if place.is_new and visit.first_text is not None:
            place.reading_seconds = visit.first_text - visit.started
        place.is_new = False
        place.turns_left -= 1
        if place.turns_left <= 0 or len(self._places) > (self.size.limit or 0):
            self._leave(speaker)
            return
        absence = min(LONGEST_ABSENCE, max(SHORTEST_ABSENCE, 2 * place.reading_seconds))
        place.expiry = asyncio.get_running_loop().call_later(absence, self._leave, speaker)
        self._let_in()

    def _leave(self, speaker: Speaker) -> None:
        if admitted := self._waiting.pop(speaker, None):
            admitted.set()
        place = self._places.pop(speaker, None)
        if place and place.expiry:
            place.expiry.cancel()
        self._let_in()

    def _let_in(self) -> None:
        limit = self.size.limit
        while self._waiting and (limit is None or len(self._places) < limit):
            speaker = self._neediest() if limit else next(iter(self._waiting))
            self._places[speaker] = _Place(self._turns_for(speaker) if limit else 1)
            self._waiting.pop(speaker).set()

    def _turns_for(self, speaker: Speaker) -> int:
        return min(MOST_TURNS, max(LEAST_TURNS, self._turns[speaker.team] // 2))

    def _neediest(self) -> Speaker:
        """What the members with a place are still expected to write counts as written."""
        served = self._written.copy()
        mean_reply = self._written.total() // max(1, self._turns.total())
        for speaker, place in self._places.items():
            served[speaker.team] += place.turns_left * mean_reply
        return min(self._waiting, key=lambda speaker: served[speaker.team] / speaker.team_size)
