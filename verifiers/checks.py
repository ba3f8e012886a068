"""The checks that an answer is put to, beside its score. `check_words.py` puts them into words."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from teamrace.verifiers.common.text import shorten, storable

Kind = Literal[
    "right_code",
    "protected_measure",
    "check_command",
    "tests",
    "whole_run",
    "score_shape",
    "clock",
    "same",
    "require",
    "unseen",
    "review",
    "scorer_apart",
]
State = Literal["passed", "failed", "not_possible"]

_LONGEST_DETAIL = 200


class Check(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    state: State
    detail: str = ""
    """A few words for a reader, such as a count or the reason. No code decides anything by them."""

    @classmethod
    def of(cls, kind: Kind, state: State, detail: str = "") -> Self:
        """Make a check from a detail of any length, which may hold a command's output."""
        line = " ".join(detail.split())
        return cls(kind=kind, state=state, detail=storable(shorten(line, _LONGEST_DETAIL)))


def passed(kind: Kind, detail: str = "") -> Check:
    return Check.of(kind, "passed", detail)


def failed(kind: Kind, detail: str = "") -> Check:
    return Check.of(kind, "failed", detail)


def not_possible(kind: Kind, detail: str = "") -> Check:
    return Check.of(kind, "not_possible", detail)


def or_less_protected(checks: Iterable[Check], *, less_protected: bool) -> tuple[Check, ...]:
    """A scorer that runs the answer itself, and checks nothing else, has that to be said of it."""
    found = tuple(checks)
    if less_protected and not found:
        return (not_possible("scorer_apart", "read the answer before you trust it"),)
    return found
