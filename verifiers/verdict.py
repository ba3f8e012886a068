"""What a verifier says of one submission."""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from teamrace.verifiers.checks import Check
from teamrace.verifiers.common.text import cut_middle, storable, without_colours
from teamrace.verifiers.comparison import Gain
from teamrace.verifiers.picture import Picture
from teamrace.verifiers.same_work.record import Record

MAX_FEEDBACK = 4000

Outcome = Literal["valid", "invalid", "failure"]
Cause = Literal["machine", "scorer_edited", "answer_ended"]


class Verdict(BaseModel):
    """Valid with a score, invalid with a reason, or a failure of the verifier itself."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    outcome: Outcome
    score: FiniteFloat | None = None
    feedback: str = ""
    cause: Cause | None = None
    """Why there is no score, if the scorer is not at fault."""
    picture: Picture | None = None
    picture_fault: str = ""
    """Why a picture was left out. That never changes the verdict."""
    values: dict[str, FiniteFloat] = {}
    """The other named values that a scoring command printed."""
    reading: dict[str, Any] | None = None
    """Which of the printed numbers is the score, as the fields of a `Reading`."""
    choices: dict[str, str] = {}
    """If it is unclear which number is the score: each metric, with the number that it picks."""
    touches: str = ""
    """What a patch changes, in a sentence."""
    printed: str = ""
    """What a scorer's function printed. It is for the user, and agents never see it."""
    advice: str = ""
    """What an agent may be told of a failure."""
    seconds: float = 0
    """How long the scoring command ran, for a repository."""
    memory: int = 0
    """The most bytes that it held."""
    checks: tuple[Check, ...] = ()
    """What the answer was put to, beside its score."""
    baseline: FiniteFloat | None = None
    """From `verify` on a repository: what that scored untouched, in turn with the patch."""
    gain: Gain | None = None
    """By how much the patch was better than that."""
    record: Record | None = Field(None, repr=False)
    """For a valid patch, the baseline's record as far as it is known."""

    @model_validator(mode="after")
    def _only_valid_answers_score(self) -> Self:
        if self.valid != (self.score is not None):
            raise ValueError("a verdict has a score exactly when it is valid")
        return self

    @property
    def valid(self) -> bool:
        return self.outcome == "valid"


def ruling(
    outcome: Outcome, feedback: str, score: float | None = None, picture: object = None
) -> Verdict:
    """Make a verdict from feedback of any length, and a picture that may be malformed."""
    text = storable(cut_middle(without_colours(feedback).strip(), MAX_FEEDBACK))
    verdict = Verdict(outcome=outcome, score=score, feedback=text)
    if picture is None:
        return verdict
    try:  # Through JSON, which refuses text that could not be stored.
        drawn = Picture.model_validate_json(json.dumps(picture))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        return verdict.model_copy(update={"picture_fault": f"{place}: {fault['msg']}".lstrip(": ")})
    return verdict.model_copy(update={"picture": drawn})


class InvalidAnswerError(Exception):
    """The answer is at fault. The message is feedback that its author can act on."""
