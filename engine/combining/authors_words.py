"""Find what a team wrote about one of its changes."""

import re
from collections.abc import Iterable, Sequence

from teamrace.engine.record import events
from teamrace.engine.record.log import Query
from teamrace.engine.record.run_folder import RunFolder
from teamrace.engine.scoring.candidate import Candidate
from teamrace.engine.scoring.combine_events import Words
from teamrace.verifiers.common.text import shorten, storable

_LONGEST = 700
_LEAST_WORDS = 4
"""A shorter remark, such as "Submitting now", explains nothing."""
_LEAST_LINE = 12
"""A shorter line of code could be part of any edit."""
_TURNS_READ = 500
_HEADLINE = re.compile(
    r"((?:Add|Avoid|Cache|Compile|Hoist|Inline|Let(?! me| us|')|Make|Move|Precompute|Remove|Replace"
    r"|Reuse|Skip|Speed|Use) [^.:\n]{8,67})\.(?:\s|$)"
)
"""A first sentence that can serve as the subject of a commit."""
_BETWEEN_PARTS = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")
"""It lies between two paragraphs, or before an item of a list."""
_BULLET = re.compile(r"\s*(?:[-*]|\d+\.) ")
_CODE_BLOCK = re.compile(r"^ *```.*?^ *``` *$", re.M | re.S)


class Author:
    """The posts of a candidate's team, and its turns up to that candidate, the latest first."""

    def __init__(self, folder: RunFolder, candidate: Candidate) -> None:
        self._candidate = candidate
        self._posts: list[events.Post] = []
        self._turns: list[events.Turn] = []
        if not candidate.team:
            return
        turns = Query(types=["turn"], team=candidate.team, until=candidate.seq)
        found = folder.find_events(turns.model_copy(update={"limit": _TURNS_READ, "newest": True}))
        found += folder.find_events(Query(types=["post"], team=candidate.team))
        for event in reversed(found):
            if isinstance(event, events.Turn):
                self._turns.append(event)
            elif isinstance(event, events.Post) and event.agent:  # A person's hint has no agent.
                self._posts.append(event)

    def about_all(self) -> Words:
        """What was said of the whole answer: in a post that carries it, or as it was submitted."""
        candidate = self._candidate
        for post in self._posts:
            if post.submission and post.submission.id == candidate.number:
                return _words(post.body, post.title)
        own = (turn.reply.text for turn in self._turns if turn.agent == candidate.agent)
        return next((_words(text) for text in own if _explains(text)), Words())

    def about(self, names: Sequence[str], added: Iterable[bytes]) -> Words:
        """What was said of the change to the functions `names`, which adds those lines."""
        naming = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names) or "(?!)")
        for post in self._posts:
            if naming.search(post.title):
                return _words(post.body, post.title)
        lines = {line.decode(errors="replace").strip() for line in added}
        lines = {line for line in lines if len(line) >= _LEAST_LINE}
        said = [turn for turn in self._turns if _explains(turn.reply.text)]
        writer = max(said, key=lambda turn: _count_written(turn, lines), default=None)
        if writer and _count_written(writer, lines):
            return _words(_on(naming, writer.reply.text) or writer.reply.text)
        texts = [*(post.body for post in self._posts), *(turn.reply.text for turn in said)]
        return next((_words(part) for text in texts if (part := _on(naming, text))), Words())


def _explains(text: str) -> bool:
    return len(text.split()) >= _LEAST_WORDS


def _count_written(turn: events.Turn, lines: set[str]) -> int:
    arguments = "\n".join(
        str(each) for call in turn.reply.calls for each in call.arguments.values()
    )
    return sum(line in arguments for line in lines)


def _on(naming: re.Pattern[str], text: str) -> str:
    """The paragraphs and the items of a list that name the change."""
    parts = filter(naming.search, _parts(text))
    return "\n\n".join(
        part[bullet.end() :] if (bullet := _BULLET.match(part)) else part for part in parts
    )


def _parts(text: str) -> list[str]:
    """Each paragraph or item, as one line. Blocks of code are left out, since the diff has it."""
    parts = _BETWEEN_PARTS.split(_CODE_BLOCK.sub("", text))
    return [" ".join(part.split()) for part in parts if re.search(r"\w", part)]


def _words(text: str, title: str = "") -> Words:
    text = storable(shorten("\n".join(_parts(text)), _LONGEST))
    if not title and (headline := _HEADLINE.match(text)):
        return Words(title=headline[1], text=text[headline.end() :])
    return Words(title=storable(shorten(" ".join(title.split()), _LONGEST)), text=text)
