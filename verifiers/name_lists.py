"""Name files in a message."""

from collections.abc import Iterable

from teamrace.verifiers.common.text import storable

_MOST_SHOWN = 20


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    text = ", ".join(ordered[:_MOST_SHOWN])
    if len(ordered) > _MOST_SHOWN:
        text += f" and {len(ordered) - _MOST_SHOWN:,} more"
    return storable(text)
