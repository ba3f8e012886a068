"""What a goal is about, as far as its words can tell without a model."""

import re
from collections.abc import Collection

_SPEED = re.compile(
    r"fast|speed|slow|quick|perf(orm|$)|tim(e|es|ing)$|runtime|latenc|throughput|optimi[sz]"
    r"|efficien|accelerat|cpu$"
)
_FILLER = """
    make makes run runs get the this that its our all and for with without from than more less much
    very can could should would you please possible reduce improve increase cut lower higher better
    take takes keep keeping change changing behaviour behavior same twice code library project
    program package crate module function functions everything overall test tests bench benchmark
    benchmarks large big small input inputs when while are not but down
"""
_ENDING = re.compile(r"(?<=\w{3})(ations?|ions?|ing|ers?|ors?|ed|es|e|s)$")


def subjects_of(text: str) -> frozenset[str]:
    """The stems of the words that name something, so "parsing" and "the parser" are alike."""
    fillers = _FILLER.split()
    words = (word for word in _words(text) if word not in fillers and not _SPEED.match(word))
    return frozenset(_stem(word) for word in words if len(word) > 2)


def is_about_speed(goal: str) -> bool:
    return any(map(_SPEED.match, _words(goal)))


def likeness(subjects: frozenset[str], name: str) -> int:
    """How many of the subjects are in a name, whose words may be run together."""
    return sum(subject in name.lower() for subject in subjects)


def likeliest(subjects: frozenset[str], names: Collection[str]) -> list[str]:
    """The names that hold the most subjects, if any holds one."""
    most = max((likeness(subjects, name) for name in names), default=0)
    return [name for name in names if most and likeness(subjects, name) == most]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w\w)(\w)\1$", r"\1", _ENDING.sub("", word))
