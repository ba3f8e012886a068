"""Apply an agent's edit, or say why it does not apply."""

import difflib
import re

from teamrace.verifiers.sandbox.files import FileToolError


def apply_edit(text: str, old: str, new: str) -> str:
    """An exact match wins. Failing that, spaces at the ends of lines are ignored."""
    lines = (re.escape(line.rstrip()) for line in old.split("\n"))
    for pattern in (re.escape(old), r"[ \t\r]*\n".join(lines)):
        matches = list(re.finditer(pattern, text)) if pattern else []
        if len(matches) == 1:
            return text[: matches[0].start()] + new + text[matches[0].end() :]
        if matches:
            raise FileToolError(
                f"Nothing was changed: the old text occurs {len(matches)} times. "
                "Include more of the lines around it."
            )
    raise FileToolError(
        f"Nothing was changed: the old text is not there. The nearest is:\n{_nearest(text, old)}"
    )


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    offset, anchor = max(enumerate(wanted), key=lambda pair: len(pair[1].strip()))
    heads = [line.strip()[:200] for line in lines[:5000]]  # difflib is quadratic.
    closest = difflib.get_close_matches(anchor.strip()[:200], heads, n=1, cutoff=0)[0]
    first = max(0, heads.index(closest) - offset)
    return "\n".join(lines[first : first + len(wanted)])
