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

_POSSIBLE_END = re.compile(r"\}(?=\s*(?:</|```|\Z))")
_MOST_ENDS, _LONGEST = 5, 100_000
_NOT_A_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def python_literal(reply: str, position: int) -> tuple[Any, int] | None:
    """The object that starts at this position, and where it ends."""
    ends = _POSSIBLE_END.finditer(reply, position, position + _LONGEST)
    for end in itertools.islice(ends, _MOST_ENDS):
        source = reply[position : end.end()]
        with contextlib.suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(source)))
            return None if _drops_text(source) else (value, end.end())
    return None


def _drops_text(source: str) -> bool:
    """A quote that lacks its backslash can leave two strings to be joined, or begin a comment."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    kinds = [token.type for token in tokens if token.type != tokenize.NL]
    joined = (tokenize.STRING, tokenize.STRING)
    return tokenize.COMMENT in kinds or joined in itertools.pairwise(kinds)
