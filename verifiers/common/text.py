"""Text as editors really save it, and text cut to size."""

import codecs
import re

_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",  # UTF-16's mark is the start of this one, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(data: bytes) -> str:
    """Read UTF-8, or the encoding that a byte-order mark names, with any line endings.

    Raises UnicodeDecodeError for anything else. A guess could change a number.
    """
    encoding = next((name for mark, name in _BY_MARK.items() if data.startswith(mark)), "utf-8-sig")
    text = data.decode(encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str) -> str:
    """Replace lone surrogates, which JSON escapes can produce and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def without_colours(text: str) -> str:
    """Remove a terminal's codes, which some tools print even into a pipe."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


def last_line(text: str) -> str:
    """The last that is not blank, which is where a program says why it failed."""
    return text.strip().rpartition("\n")[2]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cut_middle(text: str, limit: int) -> str:
    """Keep both ends: errors come last, and context comes first."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"
