"""Ways to spoil a valid answer, which a scorer should withstand.

An answer that is code is spoiled where it runs. So this file is also pasted into such an answer,
and imports nothing of teamrace.
"""

import contextlib
import io
import json
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

Way = Literal["drop", "repeat", "empty", "huge", "negative"]

HUGE_WHOLE = 10**18
HUGE_FRACTIONAL = 1e300
_MOST_FIELDS = 6
"""An object with more keys than this is a table, and its first entry stands for all."""
_LEAST_IN_A_SET = 4
"""A shorter list of distinct items, such as a point, may well allow equal ones."""


class Alteration(NamedTuple):
    way: Way
    words: str
    """They follow "with", as in "with the last item of tour dropped"."""
    value: Any


def alterations(value: Any, place: str = "") -> Iterator[Alteration]:
    """Each differs from `value` in one place. One item of a list stands for all."""
    name = place or "the answer"
    if hasattr(value, "tolist"):  # A function may return numpy's types.
        value = value.tolist()
    if isinstance(value, list | tuple) and value:
        yield from _of_a_list(list(value), place, name)
    elif isinstance(value, dict) and value:
        yield from _of_an_object(value, place, name)
    elif isinstance(value, str) and value:
        yield Alteration("empty", f"{name} emptied", "")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        huge = HUGE_WHOLE if isinstance(value, int) else HUGE_FRACTIONAL
        negative = -1 if isinstance(value, int) and value >= 0 else -huge
        if value != huge:
            yield Alteration("huge", f"{name} set to {huge:g}", huge)
        if value != negative:
            yield Alteration("negative", f"{name} set to {negative:g}", negative)


def _of_a_list(items: list[Any], place: str, name: str) -> Iterator[Alteration]:
    yield Alteration("drop", f"the last item of {name} dropped", items[:-1])
    yield Alteration("repeat", f"the last item of {name} given twice", [*items, items[-1]])
    if len(items) > 1:
        yield Alteration("empty", f"{name} emptied", [])
    if len(items) >= _LEAST_IN_A_SET and len(set(map(repr, items))) == len(items):
        words = f"the first item of {name} again in place of its last"
        yield Alteration("repeat", words, [*items[:-1], items[0]])
    index = next((n for n, item in enumerate(items) if any(alterations(item))), 0)
    for inner in alterations(items[index], f"{place}[{index}]"):
        yield inner._replace(value=[*items[:index], inner.value, *items[index + 1 :]])


def _of_an_object(entries: dict[str, Any], place: str, name: str) -> Iterator[Alteration]:
    if len(entries) > 1:
        yield Alteration("empty", f"{name} emptied", {})
    keys = list(entries)
    for key in keys if len(keys) <= _MOST_FIELDS else keys[:1]:
        inner_place = f"{place}.{key}" if place else str(key)
        others = {other: entries[other] for other in keys if other != key}
        yield Alteration("drop", f"{inner_place} left out", others)
        for inner in alterations(entries[key], inner_place):
            yield inner._replace(value={**entries, key: inner.value})


def _spoiled(value: Any, way: Way) -> Any:
    return next((each.value for each in alterations(value) if each.way == way), value)


def _load(source: bytes, name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = __file__
    exec(compile(source, __file__, "exec"), vars(module))
    return module


def print_spoiled(source: bytes, way: Way) -> None:
    """Run a program that prints JSON, and print a spoiled copy of that."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
        _load(source, "__main__")
    print(json.dumps(_spoiled(json.loads(printed.getvalue()), way)))


def spoiled_functions(source: bytes, way: Way) -> Callable[[str], Callable[..., Any]]:
    """A module's `__getattr__`, which gives the source's functions with their results spoiled."""
    module = _load(source, "_original")

    def find(name: str) -> Callable[..., Any]:
        function = getattr(module, name)
        return lambda *arguments, **named: _spoiled(function(*arguments, **named), way)

    return find
