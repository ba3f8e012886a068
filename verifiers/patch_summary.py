"""What a patch touches, in a line."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from teamrace.verifiers.common.text import shorten

_LEFT_OUT = "Left out, as "
"""This starts a line above a patch, which `git apply` skips."""
_NAMES_SHOWN = 8
_HEADER = re.compile(rb'^diff --git "?a/(.*?)"? "?b/\1"?$', re.MULTILINE)


@dataclass(frozen=True)
class TouchedFile:
    name: str
    added: int
    removed: int
    remark: str

    def __str__(self) -> str:
        counts = f"+{self.added:,} -{self.removed:,}" if self.added or self.removed else ""
        return f"{self.name} ({', '.join(filter(None, [self.remark, counts])) or 'mode'})"


def touched_files(patch: bytes) -> list[TouchedFile]:
    parts, files = _HEADER.split(patch)[1:], []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        head, _, hunks = text.partition(b"\n@@")
        marks = {b"\nnew file": "new", b"\ndeleted file": "deleted", b"\nGIT binary": "binary"}
        remark = next((word for mark, word in marks.items() if mark in head), "")
        # git writes other bytes than ASCII as octal escapes.
        plain = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), name)
        added, removed = hunks.count(b"\n+"), hunks.count(b"\n-")
        files.append(TouchedFile(plain.decode(errors="replace"), added, removed, remark))
    return files


def left_out_note(binaries: Sequence[str], refused: Sequence[str]) -> bytes:
    """A line to go above a patch. `refused` are files that the agent added with --force."""
    sentences = []
    for kind, names in (("new binary files", binaries), ("files that no patch may add", refused)):
        if names:
            listed = ", ".join(repr(os.fsencode(name))[2:-1] for name in names)
            sentences.append(f"{_LEFT_OUT}{kind}: {shorten(listed, 300)}.")
    return f"{' '.join(sentences)}\n".encode() if sentences else b""


def describe_patch(patch: bytes) -> str:
    """The largest changes come first, so that a stray file is noticed."""
    files = sorted(touched_files(patch), key=lambda file: -file.added - file.removed)
    more = f" and {len(files) - _NAMES_SHOWN:,} more" if len(files) > _NAMES_SHOWN else ""
    text = f"It touches {', '.join(map(str, files[:_NAMES_SHOWN]))}{more}." if files else ""
    first = patch[:1000].partition(b"\n")[0].decode(errors="replace")
    return f"{text} {first}" if first.startswith(_LEFT_OUT) else text
