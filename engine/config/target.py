"""A score at which a run finishes. It is given as a score, or as a gain such as `2x`."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from teamrace.tasks.definition.manifest import Goal

_TIMES = "x"


def _as_text(value: Any) -> str:
    text = str(value).strip().lower().replace("×", _TIMES)
    try:
        number = float(text.removesuffix(_TIMES))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("Write a score such as 2.63, or a gain such as 1.5x")
    if text.endswith(_TIMES) and number <= 1:
        raise ValueError("A gain is more than 1x. Half the time or half the error is 2x")
    return text


Target = Annotated[str, BeforeValidator(_as_text)]


def target_score(target: Target, goal: Goal, baseline: float | None) -> float | None:
    """Return the score to reach. A gain has none unless the baseline is above zero."""
    if not target.endswith(_TIMES):
        return float(target)
    if baseline is None or baseline <= 0:
        return None
    gain = float(target.removesuffix(_TIMES))
    return baseline * gain if goal == "max" else baseline / gain
