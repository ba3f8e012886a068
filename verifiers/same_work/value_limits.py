"""The limits of --require, such as `peak_memory_mb <= 2x`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from teamrace.verifiers.check_words import MEGABYTE
from teamrace.verifiers.checks import Check, failed, passed
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.same_work.record import Scoring

MEMORY = "peak_memory_mb"
CHANGED_LINES = "changed_lines"

_FORM = re.compile(
    r"(?P<name>[^<>=]+)(?P<sign><=|>=)\s*"
    r"(?P<value>[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?)\s*(?P<multiple>[x×]?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    name: str
    is_ceiling: bool
    value: float
    is_multiple: bool
    """Whether the limit is `value` times the baseline's."""

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Raises a ValueError that says how to write one."""
        found = _FORM.fullmatch(text.strip())
        if not (found and math.isfinite(float(found["value"]))):
            raise ValueError(
                f'"{text}" is no limit. Write NAME <= VALUE or NAME >= VALUE, in quotes, as in '
                f'"{MEMORY} <= 500" or "{MEMORY} <= 2x"'
            )
        name = found["name"].strip().lower()
        return cls(name, found["sign"] == "<=", float(found["value"]), bool(found["multiple"]))

    def refuse_unless_usable(self, baseline: Mapping[str, float]) -> None:
        if self.name not in baseline:
            raise UserError(
                f"--require names {self.name}, which the scoring command does not print beside "
                "its score.",
                f"Name one of these: {', '.join(baseline)}.",
            )
        if self.is_multiple and not baseline[self.name]:
            raise UserError(
                f"The baseline's {self.name} is 0, so a multiple of it is 0 too.",
                "Give --require a number with no x.",
            )

    def check(self, values: Mapping[str, float], baseline: Mapping[str, float]) -> Check:
        if self.name not in values:
            return failed("require", f"{self.name} was not printed as the baseline prints it")
        value = values[self.name]
        limit = self.value * baseline[self.name] if self.is_multiple else self.value
        is_kept = value <= limit if self.is_ceiling else value >= limit
        bound = "at most" if self.is_ceiling else "at least"
        detail = f"{self.name} is {value:.10g}, and must be {bound} {limit:.10g}"
        if is_kept or math.isclose(value, limit):
            return passed("require", detail)
        return failed("require", detail)


def as_requirements(texts: list[str]) -> list[str]:
    """Check a setting's limits. Commas may separate several, as in the app's one field."""
    found = [part.strip() for text in texts for part in text.split(",")]
    for text in found:
        Requirement.parse(text)
    return found


def values_of(seen: Scoring, usual: Scoring, changed_lines: int) -> dict[str, float]:
    """What --require can name. A value that the baseline prints comes before teamrace's own.

    A value is left out if the baseline prints it once, and the patch adds one of its own.
    """
    doubled = set(usual.single_names) - set(seen.single_names)
    values = {MEMORY: round(seen.memory / MEGABYTE, 1), CHANGED_LINES: changed_lines}
    for name in usual.values:
        values.pop(name.lower(), None)
        if name in seen.values and name not in doubled:
            values[name.lower()] = seen.values[name]
    return values
