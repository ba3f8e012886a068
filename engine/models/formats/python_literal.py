"""Read a call that a model wrote in Python's notation, as with triple quotes, and not in JSON."""

import ast
import contextlib
import io
import itertools
import json
import re
import tokenize
import warnings
from typing import Any

_POSSIBLE_END = re.compile(r"\}(?=\s*(?:</|<tool_call>|```|\Z))")
_USUAL_ESCAPE = re.compile(r'\\[nt"\\]')
_MOST_ENDS = 5
_LONGEST = 100_000
_NOT_A_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def python_literal(reply: str, position: int, *, may_lack_brace: bool) -> tuple[Any, int] | None:
    """The object that starts at this position, and where it ends."""
    ends = _POSSIBLE_END.finditer(reply, position, position + _LONGEST)
    for end in itertools.islice(ends, _MOST_ENDS):
        written = reply[position : end.end()]
        for source in (written, written + "}") if may_lack_brace else (written,):
            with contextlib.suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
                value = json.loads(json.dumps(ast.literal_eval(source)))
                return None if _changes_text(source) else (value, end.end())
    return None


def _changes_text(source: str) -> bool:
    """Whether Python may read a value otherwise than it was meant."""
    # A backslash may be meant for the file, unless it is one of JSON's usual escapes.
    unusual = source if '"""' in source or "'''" in source else _USUAL_ESCAPE.sub("", source)
    if "\\" in unusual:
        return True
    # A quote that lacks its backslash can leave two strings to be joined, or begin a comment.
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    kinds = [token.type for token in tokens if token.type != tokenize.NL]
    joined = (tokenize.STRING, tokenize.STRING)
    return tokenize.COMMENT in kinds or joined in itertools.pairwise(kinds)
