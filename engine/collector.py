"""How often Python looks for garbage in teamrace's own processes."""

import gc

_NEW_OBJECTS = 20_000


def collect_rarely() -> None:
    """Python's default of 700 new objects slows the start, the app's keys and a busy engine."""
    gc.set_threshold(_NEW_OBJECTS)
