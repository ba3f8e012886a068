"""How many agents a server's cache holds, as learnt from the cached tokens that it reports.

There is no limit until most transcripts are read again while requests queue at the server. The
limit is then the number of replies that it was seen to write at once, so it is kept as busy as
before. A limit under which the agents write more slowly is given up.
"""

from dataclasses import dataclass

LEAST_REPLIES = 8
"""Each decision rests on at least this many replies, or on a majority of that many."""
FIRST_PATIENCE, MOST_PATIENCE = 8, 64
"""A larger group is tried after this many good spells. The second holds once a try has failed."""
MOST_CROWDED_SPELLS = 3
"""A limit is given up if this many spells in a row had mostly misses, though it kept shrinking."""
TRIAL_SPELLS, LEAST_SPEED = 4, 0.8
"""After this many spells, a new limit must have kept this share of the speed from before it.
Earlier spells ask for less, since they are noisier."""
FIRST_REST, LONG_REST = 2, 50
"""After a limit is given up, none is tried for this many turns of each agent. The second is for a
server whose misses have nothing to do with the size of the group. Both grow each time."""


@dataclass(frozen=True)
class Answered:
    """What one reply shows of its server."""

    output_tokens: int
    seconds: float
    was_read_again: bool | None
    """None if it says nothing of the cache, as when the agent has only just joined the group."""
    asking: int
    """How many requests the server had at the time."""
    writing: int
    """The most replies that it has lately written at once."""


@dataclass
class _Spell:
    """The replies since the last decision."""

    replies: int = 0
    misses: int = 0
    output_tokens: int = 0
    seconds: float = 0
    asking: int = 0
    writing: int = 0

    def add(self, reply: Answered) -> None:
        self.replies += 1
        self.misses += bool(reply.was_read_again)
        self.output_tokens += reply.output_tokens
        self.seconds += reply.seconds
        self.asking = max(self.asking, reply.asking)
        self.writing = max(self.writing, reply.writing)


class GroupSize:
    def __init__(self) -> None:
        self.limit: int | None = None
        self._spell = _Spell()
        self._resting = 0
        """How many of the next replies are passed over."""
        self._times_given_up = 0
        self._spells = 0
        """How many have ended since the limit was set."""
        self._crowded_spells = 0
        self._asking_before = 0
        self._speed_before = 0.0
        """Output tokens a second, just before the limit was set."""
        self._limited_at = 0.0
        self._written_since = 0
        self._patience = FIRST_PATIENCE
        self._good_spells = 0
        self._before_growth: int | None = None
        """The limit to go back to, while a larger one is on trial."""

    def note(self, reply: Answered, now: float) -> None:
        self._written_since += reply.output_tokens
        if self._resting:
            self._resting -= 1
            return
        if reply.was_read_again is None:
            return
        self._spell.add(reply)
        length = max(LEAST_REPLIES, 2 * (self.limit or 0))
        is_crowded = self._spell.misses > length / 2
        if not is_crowded and self._spell.replies < length:
            return
        if self.limit is None:
            if is_crowded:
                self._set_limit(now)
        else:
            self._judge_limit(self.limit, now, is_crowded=is_crowded)
        self._spell = _Spell()

    def _judge_limit(self, limit: int, now: float, *, is_crowded: bool) -> None:
        self._spells += 1
        self._crowded_spells = self._crowded_spells + 1 if is_crowded else 0
        if self._crowded_spells >= MOST_CROWDED_SPELLS or self._is_slower(now):
            self._give_up(LONG_REST if is_crowded else FIRST_REST)
        elif is_crowded:
            self._shrink(limit)
        elif self._spell.misses <= self._spell.replies / 4:
            self._grow_in_time(limit)

    def _set_limit(self, now: float) -> None:
        spell = self._spell
        if spell.writing >= spell.asking:
            return  # Nothing queues there, so a limit could only leave it idle.
        self.limit = max(1, spell.writing)
        self._speed_before = spell.asking * spell.output_tokens / max(spell.seconds, 1e-9)
        self._asking_before = spell.asking
        self._limited_at = now
        self._written_since = 0
        self._spells = self._crowded_spells = 0

    def _is_slower(self, now: float) -> bool:
        """Later, the comparison means nothing, since longer transcripts are slower anyway."""
        if self._spells > TRIAL_SPELLS:
            return False
        least_speed = self._speed_before * LEAST_SPEED * self._spells / TRIAL_SPELLS
        return self._written_since < least_speed * (now - self._limited_at)

    def _give_up(self, rest: int) -> None:
        self.limit = None
        self._before_growth = None
        self._resting = rest * self._asking_before * 4**self._times_given_up
        self._times_given_up += 1

    def _shrink(self, limit: int) -> None:
        if self._before_growth:
            self.limit = self._before_growth
            self._patience = MOST_PATIENCE
        else:
            self.limit = max(1, limit - _step(limit))
        self._resting = limit  # The larger group has evicted these agents' cache.
        self._before_growth = None
        self._good_spells = 0

    def _grow_in_time(self, limit: int) -> None:
        if self._spell.asking < limit:
            return  # The group was not full, so it shows nothing about its size.
        self._good_spells += 1
        if self._before_growth or self._good_spells >= self._patience:
            self._before_growth = limit
            self.limit = limit + _step(limit)
            self._good_spells = 0


def _step(limit: int) -> int:
    return max(1, limit // 4)
