"""Durations and sizes, as people write and read them."""

import re
from decimal import Decimal

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = (
    r"(\d+(?:\.\d+)?|\.\d+)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
)


def parse_duration(text: str) -> float:
    """Seconds, from `12h`, `1h30m`, `90 minutes` or a bare number of seconds."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("Write a time such as 45s, 90m, 12h or 1h30m")
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_PART, text))


def parse_size(value: object) -> int:
    """Bytes, from `2G`, `1.5 GiB` or `512MB`. Units are powers of two, and a bare number is GiB."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(?:i?b)?|(b))?", str(value).strip().lower())
    if not match:
        raise ValueError("Write a size such as 2G or 512M")
    return int(Decimal(match[1]) * 1024 ** "bkmgt".index(match[2] or match[3] or "g"))


def format_duration(seconds: float) -> str:
    """The two largest units, in a form that `parse_duration` reads."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (rest, "s")]
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def format_bytes(count: float) -> str:
    if count < MIB:
        return f"{count / KIB:.0f} KiB"
    return f"{count / GIB:.1f} GiB" if count >= GIB else f"{count / MIB:.0f} MiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
