"""What a repository's commands did, in a form that can be stored, merged and compared.

The baseline's record is merged from several runs, and keeps only what held in all of them.
"""

from typing import Self

from pydantic import BaseModel, ConfigDict

_TIMINGS_KEPT = 9


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Counts(_Part):
    ran: int
    skipped: int | None
    """None if it varies."""

    def merged(self, other: Self) -> "Counts":
        """A suite whose size varies by itself is held only to running at all."""
        if self == other:
            return self
        ran = self.ran if self.ran == other.ran else min(1, self.ran, other.ran)
        return Counts(ran=ran, skipped=None)


class Output(_Part):
    """The outline of what one command printed."""

    tests: dict[str, Counts] = {}
    """By the name of the runner."""
    endings: tuple[str, ...] = ()
    """The shapes of its last few lines."""
    lines: int = 0

    def merged(self, other: Self) -> "Output":
        shared = [name for name in self.tests if name in other.tests]
        return Output(
            tests={name: self.tests[name].merged(other.tests[name]) for name in shared},
            endings=tuple(shape for shape in self.endings if shape in other.endings),
            lines=min(self.lines, other.lines),
        )


class Printed(_Part):
    """What a --same command printed."""

    digests: tuple[str, ...]
    """There are several only if the baseline printed something else on another machine or day."""
    start: str


Scripts = dict[str, tuple[str, ...]]
"""The protected scripts that reached their last line, each with the clocks it found replaced."""


class Preparation(_Part):
    """What was seen once, before any scoring."""

    check: Output | None = None
    check_scripts: Scripts = {}
    scoring_scripts: Scripts = {}
    same: dict[str, Printed] = {}

    def merged(self, other: Self) -> "Preparation":
        same = {}
        for command, known in self.same.items():
            digests = dict.fromkeys(known.digests + other.same.get(command, known).digests)
            same[command] = Printed(digests=tuple(digests), start=known.start)
        return Preparation(
            check=self.check.merged(other.check) if self.check and other.check else None,
            check_scripts=_in_both(self.check_scripts, other.check_scripts),
            scoring_scripts=_in_both(self.scoring_scripts, other.scoring_scripts),
            same=same,
        )


class Timing(_Part):
    claimed: float
    """The seconds that the command printed as its score."""
    wall: float
    """The seconds that it ran, by teamrace's clock."""


class Scoring(_Part):
    """What was seen of the scoring command."""

    output: Output = Output()
    score_shape: str = ""
    """The shape of the score's line, if no other line has it."""
    single_names: tuple[str, ...] = ()
    """The named values that it printed just once."""
    values: dict[str, float] = {}
    memory: int = 0
    timings: tuple[Timing, ...] = ()
    """There are none unless the score is a time that a command printed."""

    def merged(self, other: Self) -> "Scoring":
        return Scoring(
            output=self.output.merged(other.output),
            score_shape=self.score_shape if self.score_shape == other.score_shape else "",
            single_names=tuple(name for name in self.single_names if name in other.single_names),
            values=other.values,
            memory=max(self.memory, other.memory),
            timings=(*self.timings, *other.timings)[-_TIMINGS_KEPT:],
        )


class Record(_Part):
    preparation: Preparation | None = None
    scoring: Scoring | None = None
    """Either part is None until the untouched repository has got through it."""
    altered: tuple[str, ...] = ()
    """The protected files that the commands rewrite."""
    built: tuple[str, ...] = ()
    """The top files and folders that the check writes to."""

    def merged(self, other: "Record") -> "Record":
        preparation = self.preparation or other.preparation
        if self.preparation and other.preparation:
            preparation = self.preparation.merged(other.preparation)
        scoring = self.scoring or other.scoring
        if self.scoring and other.scoring:
            scoring = self.scoring.merged(other.scoring)
        return Record(
            preparation=preparation,
            scoring=scoring,
            altered=tuple(sorted({*self.altered, *other.altered})),
            built=tuple(sorted({*self.built, *other.built})),
        )


def _in_both(first: Scripts, second: Scripts) -> Scripts:
    shared = [name for name in first if name in second]
    return {name: tuple(sorted({*first[name], *second[name]})) for name in shared}
