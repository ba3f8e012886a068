"""What teamrace proposes for a repository, once it has tried the commands."""

import shlex
from dataclasses import dataclass, field

from teamrace.tasks.finding.chosen_commands import Commands, as_flags


@dataclass(frozen=True)
class Offer:
    title: str
    commands: Commands
    """Without a way to score, this is the offer to have an agent write a benchmark."""

    @property
    def text(self) -> str:
        """Its title, and then each flag on a line."""
        flags = as_flags(self.commands.model_dump(exclude_defaults=True, exclude={"benchmark"}))
        return "\n".join([self.title, *(f"     {shell_line(flag)}" for flag in flags)])


@dataclass
class Proposal:
    offers: list[Offer] = field(default_factory=list)
    """The best comes first."""
    notes: list[str] = field(default_factory=list)
    """What else was tried, and how it went."""
    doubt: str = ""
    """Why the first offer must not be taken unasked, if so."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [*self.notes, self.doubt]))


def shell_line(words: list[str]) -> str:
    """As `shlex.join`, but a word with single quotes goes in double ones where that is safe."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if "'" not in word or any(each in word for each in '"\\`!\n'):
        return shlex.quote(word)
    if "$" in word.replace("$'", "").replace("$|", ""):
        return shlex.quote(word)
    return f'"{word}"'
