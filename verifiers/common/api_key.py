"""The key for a model's server, and keeping it out of everything else."""

import os

VARIABLE = "TEAMRACE_API_KEY"

_SHORTEST_SECRET = 12
"""Local servers take placeholders such as "none", which are also ordinary words."""


def api_key() -> str:
    return os.environ.get(VARIABLE, "").strip()


def holds_key(text: str) -> bool:
    return len(api_key()) >= _SHORTEST_SECRET and api_key() in text


def without_key(text: str) -> str:
    return text.replace(api_key(), "…") if api_key() else text


def environment_without_key() -> dict[str, str]:
    """For a command that runs outside the sandbox, such as the user's own set-up."""
    return {
        name: value
        for name, value in os.environ.items()
        if name != VARIABLE and not holds_key(value)
    }
