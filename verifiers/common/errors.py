"""The one error that is meant for people, and how to tell others apart."""

import difflib
import errno
import os
import shutil
from collections.abc import Iterable

from teamrace.verifiers.common.redaction import redacted

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class UserError(Exception):
    """A problem that the user can fix. It is shown without a traceback, and without any key."""

    def __init__(self, cause: str, fix: str) -> None:
        self.cause = redacted(cause)
        self.fix = redacted(fix)
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or else all of them."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


def file_error(error: OSError) -> UserError:
    """The message for a full disk or an unwritable folder that nothing nearer has explained."""
    return UserError(f"{error}.", "Check that path, its permissions and the room on its disk.")


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, shutil.Error):  # It keeps only the messages of the errors within it.
        return any(os.strerror(code) in str(error) for code in _NO_ROOM)
    return isinstance(error, OSError) and error.errno in _NO_ROOM
