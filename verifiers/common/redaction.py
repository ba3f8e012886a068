"""Keep keys and passwords out of messages that quote what the user wrote."""

import re

from teamrace.verifiers.common.api_key import holds_key, without_key

_NAMES_A_SECRET = re.compile("key|token|secret|auth|sig|password|cookie", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)\S*@")
_QUERY_VALUE = re.compile(r"([?&][\w.-]+=)[^&\s\"']+")


def names_a_secret(name: str) -> bool:
    return bool(_NAMES_A_SECRET.search(name))


def without_logins(text: str) -> str:
    """The same text, with no user's name or password in any URL. The URLs still work."""
    return _LOGIN.sub("", text)


def redacted(text: str) -> str:
    """The same text, with "…" for the server's key, and for a login or a key in any URL."""
    text = _LOGIN.sub("…@", without_key(text) if holds_key(text) else text)
    return _QUERY_VALUE.sub(lambda m: f"{m[1]}…" if names_a_secret(m[1]) else m[0], text)


def redacted_line(line: str) -> str:
    """A line of settings that cannot be parsed. If it may hold a key, its value is masked."""
    name, equals, value = line.partition("=")
    if not equals:
        name, value = "", line
    if names_a_secret(line) or "@" in line or "://" in line or holds_key(line):
        value = re.sub("[A-Za-z0-9_-]+", "*", value)
    return redacted(name + equals + value)
