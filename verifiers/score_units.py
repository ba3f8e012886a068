"""The units that benchmarks print, which may change from one run to the next."""

import re

_TIMES = {
    1e-12: "ps",
    1e-9: "ns nsec nanosecond",
    1e-6: "us µs μs usec microsecond",
    1e-3: "ms msec millisecond",
    1: "s sec second",
    60: "min minute",
    3600: "h hr hour",
}
_PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXES |= {f"{letter}i": 1024**power for power, letter in enumerate("KMGT", start=1)}
_UNITS: dict[str, tuple[str, float]] = {
    name + plural: ("time", size)
    for size, names in _TIMES.items()
    for name in names.split()
    for plural in ("", "s" if len(name) > 2 else "")
}
_UNITS |= {
    prefix + base: (base, size)
    for prefix, size in _PREFIXES.items()
    for base in ("B", "bit", "Hz", "FLOPS", "flops", "ops", "elem", "it")
}
_UNITS |= {prefix: ("", size) for prefix, size in _PREFIXES.items() if len(prefix) < 2}
_UNITS |= {"byte": ("B", 1), "bytes": ("B", 1), "%": ("%", 1)}
_WRITTEN = re.compile(r" ?(%|[^\W\d]+(?:/[^\W\d]+)?)")


def unit_after(text: str) -> str:
    """The unit at the start of `text`, or nothing if that is some other word."""
    found = _WRITTEN.match(text)
    return found[1] if found and any(part in _UNITS for part in found[1].split("/")) else ""


def is_time(unit: str) -> bool:
    return _measure(unit)[0] == ("time", "")


def converted(value: float, unit: str, wanted: str) -> float:
    """Raises a ValueError whose message completes "The command …"."""
    (kind, size), (wanted_kind, wanted_size) = _measure(unit), _measure(wanted)
    if kind != wanted_kind:
        raise ValueError(
            f"printed its score in {unit or 'no unit'}, which cannot be compared with the "
            f"baseline's, in {wanted or 'no unit'}"
        )
    return value if size == wanted_size else float(f"{value * size / wanted_size:.12g}")


def _measure(unit: str) -> tuple[tuple[str, str], float]:
    above, _, below = unit.partition("/")
    (top, top_size), (bottom, bottom_size) = (
        _UNITS.get(each, (each, 1)) for each in (above, below)
    )
    return (top, bottom), top_size / bottom_size
