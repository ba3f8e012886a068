"""Put any text into Markdown so that it stays text.

A backslash does not keep a forge from linking an address, a mention or an issue's number. Only code
does, so whatever is not a plain word is set as code.
"""

import re

_PLAIN_WORD = re.compile(r"""["'(]?[+-]?[^\W_]+([-'.,][^\W_]+)*[%×]?["')]*[.,;:!?]?""")
_LINKED_ANYWAY = re.compile(r"www\.|GH-\d|\b[0-9a-f]{7,40}\b", re.I)


def plain(text: str) -> str:
    """Words for within a line."""
    return " ".join(word if _is_plain(word) else code(word) for word in _printable(text).split())


def code(text: str) -> str:
    """A name or a command for within a line. A bar would end a table's cell, even in code."""
    line = " ".join(_printable(text).replace("|", "¦").split()) or " "
    ticks = _longer_than_any_in(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"{ticks}{line}{ticks}"


def block(text: str, language: str = "text") -> str:
    fence = _longer_than_any_in(text, 3)
    return f"{fence}{language}\n{_printable(text)}\n{fence}"


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and not _LINKED_ANYWAY.search(word)


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
