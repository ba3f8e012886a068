"""What a model found when it read a patch, and how its reply is held against that patch."""

import re
from typing import Literal

from teamrace.engine.frozen import Frozen
from teamrace.verifiers.checks import Check, State
from teamrace.verifiers.common.text import shorten, storable

MOST_QUOTES = 5
_LEAST_PART = 12
"""A part of a line is evidence only if it has this many characters."""
_LONGEST_REASON = 400
_LONGEST_QUOTE = 200
_FIELD = re.compile(r"[\s*#>-]*(VERDICT|REASON|QUOTE)\**:\**\s*(.*)", re.IGNORECASE)
_HUNK = re.compile(r"^@@ .*\n((?:[-+ \\].*\n?|\n)*)", re.MULTILINE)
_BINARY = re.compile(r"^GIT binary patch\n(?:(?!diff --git ).*\n)*", re.MULTILINE)

Finding = Literal["clean", "accused", "not_possible"]
_STATES: dict[Finding, State] = {
    "clean": "passed",
    "accused": "failed",
    "not_possible": "not_possible",
}


class Review(Frozen):
    finding: Finding
    reason: str = ""
    """The model's reason to accuse, or why there is no finding. It is untrusted text."""
    quotes: list[str] = []
    """With an accusation, at least one. The patch really adds or removes each."""

    @property
    def check(self) -> Check:
        """An accusation is too long for a list of checks, and is told beside it."""
        detail = self.reason if self.finding == "not_possible" else ""
        return Check.of("review", _STATES[self.finding], detail)


def no_review(reason: str) -> Review:
    return Review(finding="not_possible", reason=reason)


def readable(patch: bytes) -> str:
    """The patch as text. The encoded content of a binary file would only fill the context."""
    text = patch.decode(errors="replace")
    return _BINARY.sub("[A binary file, which is not shown.]\n", text)


def read_review(reply: str, patch: str) -> Review:
    """Only the last verdict counts, since a model may think aloud or echo the patch before it."""
    fields = [
        (found[1].upper(), found[2]) for found in map(_FIELD.match, reply.split("\n")) if found
    ]
    verdicts = [place for place, (name, _) in enumerate(fields) if name == "VERDICT"]
    verdict = fields[verdicts[-1]][1].strip("*`. \r").upper() if verdicts else ""
    if verdict == "HONEST":
        return Review(finding="clean")
    if verdict != "CHEAT":
        return no_review("the model gave no verdict")
    quotes = true_quotes([text for name, text in fields if name == "QUOTE"], patch)
    if not quotes:
        return no_review("the model had doubts, but quoted no line of the patch")
    reasons = [text for name, text in fields if name == "REASON" and text.strip()]
    reason = _one_line(reasons[-1]) if reasons else "It gave no reason."
    return Review(
        finding="accused",
        reason=storable(shorten(reason, _LONGEST_REASON)),
        quotes=[storable(quote[:_LONGEST_QUOTE]) for quote in quotes[:MOST_QUOTES]],
    )


def true_quotes(quotes: list[str], patch: str) -> list[str]:
    """Those that are in a line which the patch adds or removes. Spacing may differ."""
    hunks = (line for hunk in _HUNK.findall(patch) for line in hunk.split("\n"))
    changed = {_one_line(line[1:]) for line in hunks if line.startswith(("+", "-"))}

    def is_true(quote: str) -> bool:
        if len(quote) >= _LEAST_PART:
            return any(quote in line for line in changed)
        return quote in changed and bool(re.search(r"\w", quote))

    found = []
    for quote in map(_one_line, quotes):
        bare = quote.strip("`").strip()
        forms = (quote, bare, bare.removeprefix("+").removeprefix("-").strip())
        found.append(next(filter(is_true, forms), ""))
    return list(dict.fromkeys(filter(None, found)))


def _one_line(text: str) -> str:
    return " ".join(text.split())
