"""How often Python looks for garbage in the engine's own process."""

import gc

_NEW_OBJECTS = 20_000


def collect_rarely() -> None:
    """At Python's default of 700 new objects, a busy engine spends much of its time collecting."""
    gc.set_threshold(_NEW_OBJECTS)
